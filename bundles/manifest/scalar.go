package manifest

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// scalar reads a value as kubectl does: by YAML 1.1, then through JSON. Its
// errors never quote the value, which may be a secret.
func scalar(node *yaml.Node) (any, error) {
	value, err := resolve(node)
	if err != nil {
		return nil, err
	}
	switch value := value.(type) {
	case int:
		return int64(value), nil
	case uint64:
		return float64(value), nil
	case float64:
		if math.IsInf(value, 0) || math.IsNaN(value) {
			return nil, errors.New("infinity and NaN cannot be sent to Kubernetes; put the value in quotes if it is text")
		}
		// JSON writes 1.0 as 1, which is read back as an integer.
		if whole, err := strconv.ParseInt(strconv.FormatFloat(value, 'f', -1, 64), 10, 64); err == nil {
			return whole, nil
		}
	}
	return value, nil
}

// isEmpty reports whether no value at all was written for node.
func isEmpty(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Style == 0 && node.Value == ""
}

func resolve(node *yaml.Node) (any, error) {
	if node.Anchor != "" && isEmpty(node) {
		// kubectl would send "" for a password that starts with "&".
		return nil, errors.New(`a value that starts with "&" is read as a YAML anchor with no value; put it in quotes`)
	}
	if node.Style == 0 || node.Tag == "!!bool" {
		switch node.Value {
		case "true", "True", "TRUE", "y", "Y", "yes", "Yes", "YES", "on", "On", "ON":
			return true, nil
		case "false", "False", "FALSE", "n", "N", "no", "No", "NO", "off", "Off", "OFF":
			return false, nil
		}
	}
	switch node.Tag {
	case "!!int", "!!float", "!!bool", "!!null", "!!binary":
		var value any
		if node.Decode(&value) != nil {
			return nil, fmt.Errorf("the value does not fit its tag %s; remove the tag", node.Tag)
		}
		if text, ok := value.(string); ok && !utf8.ValidString(text) {
			return nil, errors.New("the !!binary value is not UTF-8 text; remove the tag and put the base64 in a field that takes it")
		}
		return value, nil
	}
	if node.Value == "" && node.Style == yaml.TaggedStyle && node.Tag != "!!str" {
		// kubectl would send "" for a password that starts with "!".
		return nil, errors.New(`a value that starts with "!" is read as a YAML tag; put it in quotes`)
	}
	return node.Value, nil
}

// keyOf returns the key that JSON would have for node.
func keyOf(node *yaml.Node) (string, error) {
	node = followAlias(node)
	if node.Kind != yaml.ScalarNode {
		return "", errors.New("a key must be text, not a map or list; " + templateAdvice)
	}
	if node.Tag == "!!str" && len(node.Value) > len("off") {
		return node.Value, nil
	}
	value, err := resolve(node)
	if err != nil {
		return "", err
	}
	switch value := value.(type) {
	case nil:
		return "", errors.New("a key is empty or null; put it in quotes")
	case string:
		return value, nil
	case float64:
		return strconv.FormatFloat(value, 'g', -1, 32), nil
	default:
		return fmt.Sprint(value), nil
	}
}
