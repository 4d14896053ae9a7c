package object

import "strings"

// fields reads part of an object in place: every object of a run passes
// through here, and decoding would cost far more than the reading. Whatever is
// absent or of the wrong shape reads as empty.
type fields map[string]any

func (f fields) text(key string) string {
	text, _ := f[key].(string)
	return text
}

// at returns the map at a dotted path.
func (f fields) at(path string) fields {
	for key := range strings.SplitSeq(path, ".") {
		f, _ = f[key].(map[string]any)
	}
	return f
}

// each visits the maps at a dotted path, through any lists on the way.
func (f fields) each(path string, visit func(fields)) {
	if path == "" {
		visit(f)
		return
	}
	key, rest, _ := strings.Cut(path, ".")
	switch value := f[key].(type) {
	case map[string]any:
		fields(value).each(rest, visit)
	case []any:
		for _, item := range value {
			if inner, ok := item.(map[string]any); ok {
				fields(inner).each(rest, visit)
			}
		}
	}
}
