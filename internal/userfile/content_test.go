package userfile_test

import (
	"testing"

	"berth.dev/berth/internal/userfile"
)

func TestCheckOutput(t *testing.T) {
	for _, text := range []string{
		"", " \r\n", "---\n", "null\n", "{}", "Error: failed to decrypt", "Error unmarshalling input: EOF", "404: Not Found",
		"sops: command not found", `{"errors":["sealed"]}`, "{\n  \"message\": \"Bad credentials\"\n}",
	} {
		if userfile.CheckOutput([]byte(text)) == nil {
			t.Errorf("%q passes", text)
		}
	}
	for _, text := range []string{"# off\n", "---\n# Source: a\n", "logLevel: error", "error_page: /404", "# ours\nerrors: []", `[{"op": "add"}]`} {
		if err := userfile.CheckOutput([]byte(text)); err != nil {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestPlaceholders(t *testing.T) {
	for text, want := range map[string][2]bool{
		"ENC[AES256_GCM,data:a,iv:b,tag:c,type:str]": {true, false},
		"a: ENC[AES256_GCM,data:a]\n":                {true, false},
		"grep -F 'ENC[AES256_GCM,' *.yaml":           {false, false},
		"***":                                        {false, true},
		"postgres://app:***@db/shop":                 {false, true},
		"a***b":                                      {false, false},
	} {
		if got := [2]bool{userfile.IsEncrypted(text), userfile.IsMasked(text)}; got != want {
			t.Errorf("%q: encrypted and masked are %v, want %v", text, got, want)
		}
	}
}
