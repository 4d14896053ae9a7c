package secrets

import (
	"errors"
	"io"
	"testing"

	"sigs.k8s.io/yaml"

	"berth.dev/berth/object"
)

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"{kind: Secret, data: {a: aHVudGVyMjI=}}":                       "***",
		"{kind: List, items: [{kind: Secret, stringData: [hunter22]}]}": "***",
		"{stringData: {a: hunter22}}":                                   "***",
		"[{op: add, path: /data/a, value: aHVudGVyMjI=}]":               "***",
		"{kind: ConfigMap, data: {a: hunter22}}":                        "hunter22",
	} {
		var document any
		if err := yaml.Unmarshal([]byte(text), &document); err != nil {
			t.Fatal(err)
		}
		known := Of()
		known.AddDocument(document)
		err := known.Redact(errors.Join(&object.InputError{Origin: object.Origin{File: "f", Line: 2}, Err: errors.New("bad hunter22")}, io.EOF))
		located, ok := errors.AsType[*object.InputError](err)
		if !ok || located.Error() != "f:2: bad "+want || !errors.Is(err, io.EOF) {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
