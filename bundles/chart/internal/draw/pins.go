package draw

import (
	"encoding/json"
	"slices"
	"strings"
	"unicode"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"berth.dev/berth/object"
)

// Pin keeps Helm's value in a field that is computed from draws in a way that
// cannot be undone, as a checksum is. It holds until the field renders differently.
type Pin struct {
	Place string `json:"place"`
	// Rendered is a digest of what the templates give for the field.
	Rendered string          `json:"rendered"`
	Value    json.RawMessage `json:"value"`
}

// choosePins pins the fields of p that differ from old by chance, or by Helm's version.
func (c *Chart) choosePins(s *survey, p pass, old fields, upgrade bool) []Pin {
	// If the probe fails, it has no objects, and no field counts as random.
	altered, _ := c.probe(p, func(Draw) bool { return true })
	current, other := fieldsOf(p.Objects, s.unnamed), fieldsOf(altered.Objects, s.unnamed)
	var pins []Pin
	configChanged := slices.ContainsFunc(old.places(), func(place string) bool { return old.isConfig(place) && current[place].value == nil })
	for _, place := range current.differing(old) {
		random := other[place].value != nil && other[place].value != current[place].value &&
			!s.shown[place] && sameFrame(current[place], other[place], old[place])
		if random && (!upgrade || !isJobName(place)) || sameButForEnd(current[place], old[place]) {
			value, _ := json.Marshal(old[place].value)
			pins = append(pins, Pin{Place: place, Rendered: Digest(current[place].value), Value: value})
		} else if current.isConfig(place) {
			configChanged = true
		}
	}
	if configChanged {
		// A checksum may stand for that change, and must then restart its pods.
		pins = slices.DeleteFunc(pins, func(pin Pin) bool { return isAnnotation(pin.Place) })
	}
	return pins
}

// sameButForEnd reports whether two texts differ only in the blank lines at their
// ends. Helm 3 trimmed those from each document, and Helm 4 keeps them.
func sameButForEnd(a, b field) bool {
	x, _ := a.value.(string)
	y, _ := b.value.(string)
	return strings.HasSuffix(x, "\n") && strings.HasSuffix(y, "\n") && strings.TrimRight(x, " \n") == strings.TrimRight(y, " \n")
}

func isAnnotation(place string) bool { return strings.Contains(place, ".metadata.annotations.") }

// isConfig reports whether place is a value that the instance's pods may read.
func (f fields) isConfig(place string) bool {
	return !f[place].hook && (strings.HasPrefix(place, "Secret ") || strings.HasPrefix(place, "ConfigMap ")) &&
		(strings.Contains(place, " .data.") || strings.Contains(place, " .binaryData."))
}

// sameFrame reports whether old begins and ends with the words that two
// renders with different draws agree on.
func sameFrame(a, b, old field) bool {
	layer := min(len(a.text), len(b.text), len(old.text)) - 1
	if layer < 0 {
		return false
	}
	x, y := a.text[layer], b.text[layer]
	start, end := 0, 0
	for start < min(len(x), len(y)) && x[start] == y[start] {
		start++
	}
	for end < min(len(x), len(y))-start && x[len(x)-1-end] == y[len(y)-1-end] {
		end++
	}
	if start+end < 3 {
		// So little may agree by chance.
		return true
	}
	inWord := func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
	return strings.HasPrefix(old.text[layer], strings.TrimRightFunc(x[:start], inWord)) &&
		strings.HasSuffix(old.text[layer], strings.TrimLeftFunc(x[len(x)-end:], inWord))
}

// applyPins returns the objects with the pinned values, and the pins that still hold.
func applyPins(objects []object.Object, memory Memory) ([]object.Object, []Pin) {
	if len(memory.Pins) == 0 {
		return objects, nil
	}
	current := fieldsOf(objects, memory.Unnamed)
	objects = slices.Clone(objects)
	var holding []Pin
	for _, pin := range memory.Pins {
		var value any
		f, ok := current[pin.Place]
		if ok && Digest(f.value) == pin.Rendered && kjson.Unmarshal(pin.Value, &value) == nil {
			objects[f.object].Unstructured = objects[f.object].DeepCopy()
			set(objects[f.object].Object, f.path, value)
			holding = append(holding, pin)
		}
	}
	return objects, holding
}

func set(within any, path []any, value any) any {
	if len(path) == 0 {
		return value
	}
	switch step := path[0].(type) {
	case string:
		within.(map[string]any)[step] = set(within.(map[string]any)[step], path[1:], value)
	case int:
		within.([]any)[step] = set(within.([]any)[step], path[1:], value)
	}
	return within
}
