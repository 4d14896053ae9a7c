package custom

import (
	"strings"
	"unicode"
)

// split breaks CamelCase, snake_case, kebab-case and prose into lower-case words.
func split(phrase string) []string {
	var spaced strings.Builder
	runes := []rune(phrase)
	for i, r := range runes {
		startsWord := i > 0 && unicode.IsUpper(r) &&
			(!unicode.IsUpper(runes[i-1]) || i+1 < len(runes) && unicode.IsLower(runes[i+1]))
		if startsWord {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
	}
	return strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
}

// fold gives one spelling to UpToDate, UP_TO_DATE and "up to date".
func fold(phrase string) string { return strings.Join(split(phrase), "") }

// camel turns a phrase into one word for programs.
func camel(phrase string) string {
	var word strings.Builder
	for _, part := range split(phrase) {
		runes := []rune(part)
		word.WriteString(strings.ToUpper(string(runes[:1])) + string(runes[1:]))
	}
	return word.String()
}

func last(words []string) string {
	if len(words) == 0 {
		return ""
	}
	return words[len(words)-1]
}
