package lint

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"berth.dev/berth/internal/fieldset"
)

// valueAt follows map keys and list indexes; it returns nil for what is not there.
func valueAt(value any, path ...string) any {
	found, _ := fieldset.Path(path).Get(value)
	return found
}

// extend returns a new path.
func extend(path []string, steps ...string) []string { return slices.Concat(path, steps) }

// locate turns a field path as the API server writes it, such as
// `.spec.ports[port=80,protocol="TCP"].name` or `data[app.conf]`, into map keys
// and list indexes. Keys may hold dots, so it is read against the object itself.
func locate(value any, text string) []string {
	var path []string
	for text = strings.TrimPrefix(text, "."); text != ""; text = strings.TrimPrefix(text, ".") {
		var step string
		if inner, ok := strings.CutPrefix(text, "["); ok {
			end := indexOutside(inner, ']')
			step, text = inner[:end], strings.TrimPrefix(inner[end:], "]")
			if items, ok := value.([]any); ok && strings.Contains(step, "=") {
				step = strconv.Itoa(max(0, slices.IndexFunc(items, func(item any) bool { return hasKeys(item, step) })))
			}
		} else {
			step = leadingKey(value, text)
			text = text[len(step):]
		}
		path, value = append(path, step), valueAt(value, step)
	}
	return path
}

// leadingKey returns the longest key of value that text starts with, or else
// the first word of text.
func leadingKey(value any, text string) string {
	fields, _ := value.(map[string]any)
	best := text
	if end := strings.IndexAny(text, ".["); end >= 0 {
		best = text[:end]
	}
	for key := range fields {
		if rest, ok := strings.CutPrefix(text, key); ok && len(key) > len(best) && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			best = key
		}
	}
	return best
}

// hasKeys reports whether item matches keys, such as `port=80,protocol="TCP"`.
func hasKeys(item any, keys string) bool {
	matched := false
	for keys != "" {
		end := indexOutside(keys, ',')
		name, want, _ := strings.Cut(keys[:end], "=")
		keys = strings.TrimPrefix(keys[end:], ",")
		if unquoted, err := strconv.Unquote(want); err == nil {
			want = unquoted
		}
		// A key that the item lacks has been given its default.
		if have := valueAt(item, name); have != nil {
			if fmt.Sprint(have) != want {
				return false
			}
			matched = true
		} else if name == "protocol" && want != "TCP" {
			return false
		}
	}
	return matched
}

// indexOutside returns the index of the first stop outside quotes and brackets,
// or the length of text.
func indexOutside(text string, stop byte) int {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == stop && depth == 0:
			return i
		case c == '{' || c == '[' || c == '(':
			depth++
		case c == '}' || c == ']' || c == ')':
			depth--
		}
	}
	return len(text)
}

// formatPath writes path as in `spec.containers[0].image`.
func formatPath(value any, path []string) string {
	var text strings.Builder
	for _, step := range path {
		quoted := strconv.Quote(step)
		if _, isList := value.([]any); isList {
			text.WriteString("[" + step + "]")
		} else if strings.ContainsAny(quoted, `. \`) {
			text.WriteString("[" + quoted + "]")
		} else {
			text.WriteString("." + step)
		}
		value = valueAt(value, step)
	}
	return strings.TrimPrefix(text.String(), ".")
}
