package sops

import (
	"slices"
	"strings"
	"testing"
)

const ciphertext = "ENC[AES256_GCM,data:Tr7o1w==,iv:1tzyNNfUkI4=,tag:k4AG0A==,type:str]"

func TestTheFormatComesFromTheContent(t *testing.T) {
	for _, test := range []struct {
		name, text string
		want       format
	}{
		{"stdin", "a: X\nsops:\n    mac: X\n", yamlFormat},
		{"a.yaml.enc", "a: X\r\nsops:\r\n  mac: \"X\"\r\n", yamlFormat},
		{"a.yaml", `{"a": "X", "sops": {"mac": "X"}}`, jsonFormat},
		{"a.json", `{"data": "X", "sops": {"mac": "X"}}`, jsonFormat},
		{"a.cue", `{"data": "X", "sops": {"mac": "X"}}`, binaryFormat},
		{"a.txt", "a=X\nsops_mac=X\n", dotenvFormat},
		{"a.conf", "[db]\na = X\n[sops]\nmac      = X\n", iniFormat},
		{"without-metadata.yaml", "a: X\n", notEncrypted},
		{"without-metadata.json", `{"data": "X"}`, notEncrypted},
		{"setting.yaml", "sops:\n  enabled: true\n", notEncrypted},
		{"embedded.yaml", "file: |\n  sops:\n    mac: X\n", notEncrypted},
	} {
		if got := formatOf(test.name, []byte(strings.ReplaceAll(test.text, "X", ciphertext))); got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestOnlyWhatWasEncryptedIsSecret(t *testing.T) {
	for _, test := range []struct {
		stored           format
		encrypted, plain string
		want             []string
	}{
		{yamlFormat, "name: db\nlist: [X, {pin: X}]\n---\nempty: ''\n", "name: db\nlist: [one, {pin: 1234}]\n---\nempty: ''\n", []string{"1234", "one"}},
		{dotenvFormat, "A=X\nB_unencrypted=open\n", "A=k=v\nB_unencrypted=open\n", []string{"k=v"}},
		{binaryFormat, `{"data": "X"}`, "line 1\nline 2\n", []string{"line 1\nline 2\n"}},
		{binaryFormat, `{"data": "X"}`, "password: inner\n", []string{"inner"}},
	} {
		if got := secretsIn(test.stored, []byte(test.encrypted), []byte(test.plain)); !slices.Equal(got, test.want) {
			t.Errorf("%q: got %q, want %q", test.plain, got, test.want)
		}
	}
}
