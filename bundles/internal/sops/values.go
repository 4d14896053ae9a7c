package sops

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// secretsIn returns the values of plain that cannot be read in encrypted.
func secretsIn(stored format, encrypted, plain []byte) []string {
	readable := map[string]bool{"": true}
	for _, value := range valuesIn(stored, encrypted) {
		readable[value] = true
	}
	secrets := slices.DeleteFunc(valuesIn(stored, plain), func(value string) bool { return readable[value] })
	slices.Sort(secrets)
	return slices.Compact(secrets)
}

// valuesIn returns the values of a file, or all of one that has no fields.
func valuesIn(stored format, text []byte) []string {
	var values []string
	if stored == dotenvFormat || stored == iniFormat {
		for line := range strings.Lines(string(text)) {
			_, value, _ := strings.Cut(line, "=")
			values = append(values, strings.TrimSpace(value))
		}
		return values
	}
	documents, err := parse(text)
	if err != nil || !slices.ContainsFunc(documents, hasFields) {
		return []string{string(text)}
	}
	for _, document := range documents {
		eachValue(document, func(value *yaml.Node) { values = append(values, value.Value) })
	}
	return values
}

func parse(text []byte) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

func hasFields(document *yaml.Node) bool {
	return len(document.Content) == 1 && document.Content[0].Kind == yaml.MappingNode && len(document.Content[0].Content) > 0
}

// eachValue visits the scalars that are not keys.
func eachValue(node *yaml.Node, visit func(*yaml.Node)) {
	if node.Kind == yaml.ScalarNode {
		visit(node)
	}
	for i, child := range node.Content {
		if node.Kind != yaml.MappingNode || i%2 == 1 {
			eachValue(child, visit)
		}
	}
}

// Documents returns the documents of decrypted YAML that have fields, with each
// value on one line as in the encrypted file, so that line numbers in errors fit
// that file. For any other format it returns Data.
func (p Plaintext) Documents() ([][]byte, error) {
	if p.format != yamlFormat {
		return [][]byte{p.Data}, nil
	}
	documents, err := parse(p.Data)
	if err != nil {
		// The parser's message may quote a value.
		return nil, errors.New("sops printed malformed YAML; check the file with 'sops decrypt'")
	}
	var texts [][]byte
	for _, document := range slices.DeleteFunc(documents, func(document *yaml.Node) bool { return !hasFields(document) }) {
		eachValue(document, func(value *yaml.Node) {
			if _, wasEncrypted := slices.BinarySearch(p.Secrets, value.Value); wasEncrypted && strings.Contains(value.Value, "\n") {
				value.Style = yaml.DoubleQuotedStyle
			}
		})
		text, err := yaml.Marshal(document)
		if err != nil {
			return nil, err
		}
		texts = append(texts, text)
	}
	return texts, nil
}
