package redact

import (
	"slices"
	"strings"
	"unicode"
)

// LooksSecret reports whether a field's name suggests a credential. Names that
// only point at one, such as secretName or tokenFile, do not.
func LooksSecret(name string) bool {
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
	if strings.HasPrefix(name, "existing") || strings.Contains(name, "pullsecret") || name == "automountserviceaccounttoken" {
		return false
	}
	return name == "pass" || name == "pwd" || slices.ContainsFunc([]string{
		"password", "passwd", "passphrase", "secret", "token", "credential",
		"apikey", "accesskey", "privatekey", "secretkey", "signingkey", "encryptionkey", "licensekey", "tlskey", "sshkey",
		"dsn", "connectionstring", "stringdata",
	}, func(word string) bool { return strings.HasSuffix(strings.TrimSuffix(name, "s"), word) })
}
