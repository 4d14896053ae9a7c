package lint

import (
	"encoding/base64"
	"maps"
	"slices"
	"strconv"

	"berth.dev/berth/internal/userfile"
)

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
