package redact_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"

	"berth.dev/berth/internal/redact"
)

type fields = map[string]any

func secret(data, stringData any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: fields{"apiVersion": "v1", "kind": "Secret", "data": data, "stringData": stringData}}
}

func encoded(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }

func TestEveryFormOfAValueIsHidden(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := "X" + rapid.StringN(5, 300, -1).Draw(t, "value") + "9"
		r := redact.New()
		r.Add(value)
		inJSON, err := json.Marshal(value)
		if err != nil {
			t.Fatal(err)
		}
		raw := []byte(value)
		for form, want := range map[string]string{
			value:                                     "***",
			encoded(value):                            "***",
			encoded(value + "\n"):                     "***",
			url.QueryEscape(value):                    "***",
			string(inJSON):                            `"***"`,
			fmt.Sprintf("%q", value):                  `"***"`,
			fmt.Sprintf("%d", raw):                    "[***]",
			fmt.Sprintf("%#v", raw):                   "[]byte{***}",
			base64.RawURLEncoding.EncodeToString(raw): "***",
			fmt.Sprintf("%q", inJSON):                 `"\"***\""`,
		} {
			if got := r.String("got " + form + " here"); got != "got "+want+" here" {
				t.Fatalf("%s became %s", form, got)
			}
		}
	})
}

func TestString(t *testing.T) {
	const file = "apiVersion: v1\nmetadata:\n  enabled: true\n  password: hunter2x\r\n-----BEGIN KEY-----\nMIIEvQIBADANBg\nabcdefgh==\n"
	tests := []struct {
		name       string
		secret     *unstructured.Unstructured
		text, want string
	}{
		{"short", secret(nil, fields{"a": "1", "b": "true", "c": "ready"}), "1 ready: true", "1 ready: true"},
		{"ordinary", secret(nil, fields{"a": "postgres", "b": "Default"}), "Default/postgres", "Default/postgres"},
		{"a name", secret(nil, fields{"DB_USER": "wordpress"}), "Deployment/wordpress", "Deployment/wordpress"},
		{"a word as password", secret(nil, fields{"password": "wordpress"}), "with wordpress", "with ***"},
		{"a random user", secret(nil, fields{"user": "AKIA1234"}), "as AKIA1234", "as ***"},
		{"final newline", secret(fields{"a": encoded("hunter2\n")}, nil), "is hunter2.", "is ***."},
		{"bad base64", secret(fields{"a": "not*base64"}, nil), "bad not*base64", "bad ***"},
		{"number", secret(nil, fields{"pin": int64(12345678)}), "pin 12345678", "pin ***"},
		{"nested", secret(nil, fields{"a": fields{"b": []any{"hunter2"}}}), "hunter2", "***"},
		{"overlap", secret(nil, fields{"a": "abcdef12", "b": "ef123456"}), "abcdef123456!", "***!"},
		{"long and repetitive", secret(nil, fields{"a": strings.Repeat("x", 500_001)}), "(" + strings.Repeat("x", 900_000) + ")", "(***)"},
		{"inside base64", secret(nil, fields{"a": "hunter2"}), "Basic " + encoded("bob:hunter2"), "Basic Ym9iO***"},
		{"lines", secret(nil, fields{"a": file}), "MIIEvQIBADANBg abcdefgh== hunter2x", "*** *** ***"},
		{"ordinary lines", secret(nil, fields{"a": file}), "apiVersion: v1 metadata: enabled: true", "apiVersion: v1 metadata: enabled: true"},
		{"URL", secret(nil, fields{"a": "postgres://app:hunter2@db/x"}), "bad password hunter2", "bad password ***"},
		{"JSON", secret(nil, fields{"a": `{"auths":{"r":{"password":"hunter2"}}}`}), "hunter2", "***"},
		{"not a Secret", &unstructured.Unstructured{Object: fields{"kind": "ConfigMap", "data": fields{"a": "hunter2"}}}, "hunter2", "hunter2"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			r := redact.New()
			r.AddSecret(test.secret)
			if got := r.String(test.text); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestValuesCanBeAddedWhileOthersRedact(t *testing.T) {
	r := redact.New()
	var group sync.WaitGroup
	for i := range 50 {
		group.Go(func() {
			value := fmt.Sprintf("value-%03d", i)
			r.Add(value)
			if got := r.String(value); got != redact.Hidden {
				t.Errorf("got %q", got)
			}
		})
	}
	group.Wait()
}

func TestMaskAndValues(t *testing.T) {
	original := secret(fields{"a": encoded("hunter2")}, fields{"b": "x"})
	original.SetAnnotations(map[string]string{"kapp.k14s.io/original": "old value", "hint": "try hunter2"})
	want := secret(fields{"a": "***"}, fields{"b": "***"})
	want.SetAnnotations(map[string]string{"kapp.k14s.io/original": "***", "hint": "try ***"})
	if diff := cmp.Diff(want, redact.Mask(original)); diff != "" {
		t.Error(diff)
	}
	if diff := cmp.Diff([]string{"hunter2", "x"}, redact.Values(original)); diff != "" {
		t.Error(diff)
	}
}

func BenchmarkTenThousandSecrets(b *testing.B) {
	secrets := make([]*unstructured.Unstructured, 10_000)
	for i := range secrets {
		secrets[i] = secret(fields{"token": encoded(fmt.Sprintf("token-%020d", i))}, nil)
	}
	filled := func() *redact.Redactor {
		r := redact.New()
		for _, s := range secrets {
			r.AddSecret(s)
		}
		return r
	}
	b.Run("add", func(b *testing.B) {
		for b.Loop() {
			filled()
		}
	})
	b.Run("add and index", func(b *testing.B) {
		for b.Loop() {
			filled().String("some text")
		}
	})
	b.Run("redact", func(b *testing.B) {
		r, text := filled(), strings.Repeat("container app exited with code 3, restarted 4 times\n", 20_000)
		b.SetBytes(int64(len(text)))
		for b.Loop() {
			r.String(text)
		}
	})
}

func TestNumberIsHiddenInItsFloatForm(t *testing.T) {
	r := redact.New()
	r.Add("987654321")
	if got := r.String("pin: 9.87654321e+08"); got != "pin: "+redact.Hidden {
		t.Errorf("got %q", got)
	}
}
