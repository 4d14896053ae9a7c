package fieldset

import (
	"fmt"
	"strconv"
	"strings"
)

// ParsePointer reads a JSON pointer (RFC 6901).
func ParsePointer(pointer string) (Path, error) {
	if !strings.HasPrefix(pointer, "/") || pointer == "/" {
		return nil, fmt.Errorf("%q is no JSON pointer to a field, such as /spec/replicas", pointer)
	}
	path := Path(strings.Split(pointer[1:], "/"))
	unescape := strings.NewReplacer("~1", "/", "~0", "~")
	for i, step := range path {
		path[i] = unescape.Replace(step)
	}
	return path, nil
}

// Get returns the value at the path.
func (p Path) Get(value any) (any, bool) {
	for _, step := range p {
		found := false
		switch parent := value.(type) {
		case map[string]any:
			value, found = parent[step]
		case []any:
			i, err := strconv.Atoi(step)
			if found = err == nil && i >= 0 && i < len(parent); found {
				value = parent[i]
			}
		}
		if !found {
			return nil, false
		}
	}
	return value, true
}

// Replace changes the map field at the path, if it is there. A nil value removes it.
func (p Path) Replace(root map[string]any, value any) {
	parent, _ := p[:len(p)-1].Get(root)
	fields, _ := parent.(map[string]any)
	key := p[len(p)-1]
	if _, ok := fields[key]; ok && value != nil {
		fields[key] = value
	} else {
		delete(fields, key)
	}
}
