package inventory

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"berth.dev/berth/object"
)

// The text in this file is format 1. It must never be edited to suit the code.
const (
	splitHead = `{"bundle":"site","created":"2027-01-01T00:00:00Z","revisions":[{"number":4,"outcome":"failed","message":"why",` +
		`"source":{"kind":"manifests","location":"app"},"actor":{"name":"ci","commit":"abc","jobURL":"https://ci.example/1"},` +
		`"started":"2027-01-02T00:00:00Z","finished":"2027-01-02T00:01:00Z","rollbackTo":2,"digest":"d","manifests":{"id":"m","parts":3}}],` +
		`"contentParts":{"id":"c","parts":2},"loose":[{"id":"l","parts":1}]}`
	heldLock    = `{"id":"x","holder":"ci","since":"2027-01-02T00:00:00Z","beat":7}`
	allContents = `{"entries":[{"group":"batch","kind":"Job","namespace":"prod","name":"a:b__c","version":"v1","uid":"u","desired":"d","fields":"f",` +
		`"resourceVersion":"9","order":2,"stale":true,"noWait":true,"completed":true,"hook":true,"generated":true}],"installed":true}`
)

func splitSecret() *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name: "berth.shop", Namespace: "prod",
			Labels: map[string]string{"berth.dev/record": "instance", "berth.dev/bundle": "site", "backup": "daily"},
		},
		Type: "berth.dev/instance",
		Data: map[string][]byte{"format": []byte("1"), "record": []byte(splitHead), "lock": []byte(heldLock)},
	}
}

func TestSplitRecordIsWrittenAsItWasRead(t *testing.T) {
	record, err := decodeSecret(splitSecret())
	if err != nil {
		t.Fatal(err)
	}
	written, err := encodeSecret(record)
	if diff := cmp.Diff(splitSecret(), written); diff != "" || err != nil {
		t.Error(diff, err)
	}
}

type verbatim string

func (v verbatim) MarshalJSON() ([]byte, error) { return []byte(v), nil }

func TestEveryKeyOfTheContentsIsRead(t *testing.T) {
	packed, err := pack(verbatim(allContents))
	if err != nil {
		t.Fatal(err)
	}
	want := Contents{Installed: true, Entries: []Entry{{
		Ref:     object.Ref{Group: "batch", Kind: "Job", Namespace: "prod", Name: "a:b__c"},
		Version: "v1", UID: "u", Desired: "d", Fields: "f", ResourceVersion: "9", Order: 2,
		Stale: true, NoWait: true, Completed: true, Hook: true, Generated: true,
	}}}
	var got Contents
	if err := unpack(packed, &got); err != nil || !cmp.Equal(want, got) {
		t.Error(err, cmp.Diff(want, got))
	}
	for length := range packed {
		if unpack(packed[:length], &got) == nil {
			t.Errorf("the first %d of %d bytes passed for whole", length, len(packed))
		}
	}
}

func TestUnusableSecrets(t *testing.T) {
	set := func(key, value string) func(*corev1.Secret) {
		return func(s *corev1.Secret) { s.Data[key] = []byte(value) }
	}
	tests := map[string]func(*corev1.Secret){
		"choose another instance name": func(s *corev1.Secret) { s.Type = corev1.SecretTypeOpaque },
		"upgrade berth":                set("format", "2"),
		"names no format":              set("format", "one"),
		"key record: ":                 set("record", "{"),
		"lists no revision":            set("record", "{}"),
		"key lock: ":                   set("lock", "[]"),
	}
	for want, spoil := range tests {
		secret := splitSecret()
		spoil(secret)
		if _, err := decodeSecret(secret); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
