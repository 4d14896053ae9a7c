package redact

import (
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// addValue indexes a value and the parts of it that get printed alone: the
// lines of a file, a password in a file of settings or in a URL.
func (x *index) addValue(value string) {
	trimmed := strings.TrimSpace(value)
	if isCommonValue(trimmed) {
		return
	}
	x.addQuoted(trimmed)
	// Helm reads every number as a float, and a template prints a long one with an exponent.
	if number, err := strconv.ParseUint(trimmed, 10, 64); err == nil {
		x.addQuoted(fmt.Sprint(float64(number)))
	}
	if value != trimmed {
		x.addQuoted(value)
	}
	multiline := strings.ContainsAny(trimmed, "\r\n")
	for line := range strings.FieldsFuncSeq(trimmed, func(r rune) bool { return r == '\r' || r == '\n' }) {
		line = strings.TrimSpace(line)
		if multiline && !isCommonLine(line) {
			x.addQuoted(line)
		}
		for _, credential := range credentialsIn(line) {
			if !isCommonValue(credential) {
				x.addQuoted(credential)
			}
		}
	}
}

// addQuoted indexes s as it is and as Go, JSON, YAML and URLs quote it.
func (x *index) addQuoted(s string) {
	if _, known := x.known[s]; known {
		return
	}
	x.add(s)
	// A quoted text of several lines is still found line by line; its whole
	// form is worth keeping only while an error message could hold it.
	const longestQuoted = 4096
	if len(s) > longestQuoted && strings.Contains(s, "\n") || !strings.ContainsFunc(s, needsQuoting) {
		return
	}
	inJSON, _ := json.Marshal(s) // A string always marshals.
	for _, quoted := range []string{strconv.Quote(s), strconv.QuoteToASCII(s), string(inJSON)} {
		once := quoted[1 : len(quoted)-1]
		twice := strconv.Quote(once)
		x.add(once)
		x.add(twice[1 : len(twice)-1])
	}
	x.add(strings.ReplaceAll(s, "'", "''"))
	x.add(url.QueryEscape(s))
}

func needsQuoting(r rune) bool {
	return r > '~' || r == '+' || r == '/' || r != '.' && !isBase64(byte(r))
}

// credentialsIn returns the password of a URL in line, and the values of
// settings whose names speak of a credential.
func credentialsIn(line string) []string {
	if !strings.ContainsAny(line, ":=") {
		return nil
	}
	var found []string
	if _, address, ok := strings.Cut(line, "://"); ok {
		if user, _, ok := strings.Cut(address, "@"); ok {
			_, password, _ := strings.Cut(user, ":")
			found = append(found, password)
		}
	}
	for setting := range strings.FieldsFuncSeq(line, func(r rune) bool { return strings.ContainsRune(",;&?{}", r) }) {
		if name, value, ok := cutSetting(setting); ok && namesCredential(name) {
			found = append(found, value)
		}
	}
	return found
}

// HoldsCredential reports whether a line has a URL with a password, or a setting such as --token=VALUE.
func HoldsCredential(line string) bool {
	return slices.ContainsFunc(credentialsIn(line), func(value string) bool { return value != "" })
}

func cutSetting(setting string) (name, value string, ok bool) {
	at := strings.IndexAny(setting, ":=")
	if at < 0 {
		return "", "", false
	}
	return strings.Trim(setting[:at], ` "'`), strings.Trim(setting[at+1:], ` "',`), true
}

func namesCredential(name string) bool {
	return endsInAny(name, "password", "passwd", "pass", "pwd", "secret", "token", "key", "auth", "credentials")
}

func endsInAny(name string, endings ...string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
}

// isCommonLine reports whether a line of a file is one that any file of its
// sort could hold, such as "metadata:" or "enabled: true".
func isCommonLine(line string) bool {
	if isCommonValue(line) || strings.HasPrefix(line, "-----") || strings.Trim(line, "#/*=-_{}[](), ") == "" {
		return true
	}
	name, value, ok := cutSetting(line)
	if !ok || !isWord(strings.ToLower(strings.TrimPrefix(name, "- "))) || strings.HasSuffix(line, "=") {
		return false
	}
	return value == "" || isCommonValue(value) && !namesCredential(name)
}

// isWord reports whether s looks like a name that a person chose.
func isWord(s string) bool {
	const longest = 20
	return len(s) <= longest && strings.Trim(s, "abcdefghijklmnopqrstuvwxyz-_") == ""
}

// isCommonValue reports whether s is too short to be a secret, or is a word that
// reports are full of.
func isCommonValue(s string) bool {
	const longestWord = 16
	if len(s) < minLength || len(s) > longestWord {
		return len(s) < minLength
	}
	switch strings.ToLower(s) {
	case "default", "enabled", "disabled", "disable", "require", "required", "optional", "always",
		"production", "staging", "development", "testing", "example", "public", "private",
		"localhost", "127.0.0.1", "0.0.0.0", "cluster", "cluster.local", "kubernetes", "kube-system",
		"postgres", "postgresql", "mariadb", "mongodb", "rabbitmq", "grafana", "prometheus", "elastic",
		"password", "username", "database", "secret", "config", "server", "client", "service",
		"deployment", "container", "namespace", "opaque", "warning", "failed", "pending", "running":
		return true
	}
	return false
}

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
