package lint

import (
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"berth.dev/berth/internal/userfile"
)

// maxDataBytes is the API server's limit on the values of a Secret or ConfigMap.
const maxDataBytes = 1 << 20

// cleanData checks the values of a Secret or ConfigMap, never showing one.
func (c *cleaner) cleanData() {
	var size int
	switch c.kind {
	case "ConfigMap":
		size = decodedSize(c.textMap("data", false), false) + decodedSize(c.textMap("binaryData", true), true)
	case "Secret":
		// The server moves stringData to data, where no later apply could remove a key.
		data, plain := c.textMap("data", true), c.textMap("stringData", false)
		delete(c.fields, "stringData")
		if data == nil && len(plain) > 0 {
			data = map[string]any{}
			c.fields["data"] = data
		}
		for key, value := range plain {
			text, _ := value.(string)
			data[key] = base64.StdEncoding.EncodeToString([]byte(text))
		}
		size = decodedSize(data, true)
	}
	if size > maxDataBytes {
		c.fail(nil, "its data is %d bytes, over Kubernetes' limit of %d; split it, or use a volume", size, maxDataBytes)
	}
}

// textMap checks the top-level map called field and returns the cleaner's own
// copy. As on the server, a null value is empty text.
func (c *cleaner) textMap(field string, encoded bool) map[string]any {
	shared, ok := c.fields[field].(map[string]any)
	if !ok {
		if value := c.fields[field]; value != nil {
			c.fail([]string{field}, "%s is %s; write it as a map of key: value", field, typeName(value))
		}
		return nil
	}
	own := maps.Clone(shared)
	c.fields[field] = own
	for _, key := range slices.Sorted(maps.Keys(own)) {
		if c.kind == "Secret" && !c.checkSecretEntry(field, key, own[key]) {
			continue
		}
		switch value := own[key].(type) {
		case nil:
			own[key] = ""
		case string:
			if !encoded {
				continue
			}
			decoded, err := base64.StdEncoding.DecodeString(value)
			if err != nil {
				c.fail([]string{field, key}, "the value of %q in %s is not base64; encode it, or move it to %s",
					key, field, map[string]string{"data": "stringData", "binaryData": "data"}[field])
			}
			// The server returns it without the line breaks that base64(1) adds.
			own[key] = base64.StdEncoding.EncodeToString(decoded)
		default:
			c.fail([]string{field, key}, "the value of %q in %s is %s, not text; put it in quotes", key, field, typeName(value))
		}
	}
	return own
}

// checkSecretEntry does not show an invalid key that may be a key and its value
// run together.
func (c *cleaner) checkSecretEntry(field, key string, value any) bool {
	text, _ := value.(string)
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil && field == "data" {
		text = string(decoded)
	}
	switch {
	case len(validation.IsConfigMapKey(key)) > 0:
		name := "a key"
		if text != "" && !strings.ContainsAny(key, ":=") {
			name = "the key " + strconv.Quote(key)
		}
		c.fail([]string{field, key}, "%s in %s is invalid; use only letters, digits, '-', '_' and '.', and check that it is apart from its value", name, field)
	case userfile.IsMasked(text):
		c.fail([]string{field, key}, "the value of %q in %s %w", key, field, userfile.ErrMasked)
	default:
		return true
	}
	return false
}

func decodedSize(values map[string]any, encoded bool) int {
	size := 0
	for _, value := range values {
		if text, _ := value.(string); encoded {
			size += base64.RawStdEncoding.DecodedLen(len(strings.TrimRight(text, "=")))
		} else {
			size += len(text)
		}
	}
	return size
}

// checkDecrypted refuses sops ciphertext in a built-in kind, where it would
// replace a working value. A custom resource may be meant for an operator that
// decrypts it, and a CRD may show an example.
func (c *cleaner) checkDecrypted() bool {
	if !c.builtIn || c.kind == "CustomResourceDefinition.apiextensions.k8s.io" {
		return true
	}
	path := findEncrypted(c.fields)
	for _, field := range []string{"data", "binaryData"} {
		values, _ := c.fields[field].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(values)) {
			encoded, _ := values[key].(string)
			if decoded, err := base64.StdEncoding.DecodeString(encoded); err == nil && userfile.IsEncrypted(string(decoded)) {
				path = []string{field, key}
			}
		}
	}
	if path != nil {
		c.fail(path, "%s %w", formatPath(c.fields, path), userfile.ErrEncrypted)
	}
	return path == nil
}

// findEncrypted returns the path of an encrypted string in value, or nil. Of
// several it picks the same one every time, and sops' own metadata last.
func findEncrypted(value any) (path []string) {
	switch value := value.(type) {
	case string:
		if userfile.IsEncrypted(value) {
			return []string{}
		}
	case []any:
		for i, item := range value {
			if rest := findEncrypted(item); rest != nil {
				return extend([]string{strconv.Itoa(i)}, rest...)
			}
		}
	case map[string]any:
		for key, field := range value {
			if rest := findEncrypted(field); rest != nil && (path == nil || path[0] == "sops" || key != "sops" && key < path[0]) {
				path = extend([]string{key}, rest...)
			}
		}
	}
	return path
}
