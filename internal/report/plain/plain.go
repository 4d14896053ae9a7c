// Package plain makes text from users and clusters safe to print: it hides
// secret values and takes out whatever a terminal or a CI runner would obey.
package plain

import (
	"reflect"
	"regexp"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"berth.dev/berth/internal/redact"
)

// Filter sanitizes text from users and clusters. All output passes it.
type Filter struct {
	redactor *redact.Redactor
	// GitHub Actions reads "::name" at the start of a line. It, Azure Pipelines
	// and TeamCity read "##[", "##vso[" and "##teamcity[" anywhere.
	colonCommand, hashCommand *regexp.Regexp
}

// NewFilter returns a Filter that hides what redactor knows, now or later.
func NewFilter(redactor *redact.Redactor) *Filter {
	return &Filter{
		redactor:     redactor,
		colonCommand: regexp.MustCompile(`(?i)\B::(error|warning|notice|debug|group|endgroup|echo|(?:add|set|save|stop|remove|internal)-[a-z-]+)\b`),
		hashCommand:  regexp.MustCompile(`##([a-zA-Z]*\[)`),
	}
}

// String returns text redacted and inert. It keeps newlines and tabs.
func (f *Filter) String(text string) string {
	text = f.redactor.String(text)
	if strings.ContainsFunc(text, isUnsafe) {
		// Escapes inside a secret, such as highlighting, hid it from the first pass.
		text = f.redactor.String(withoutControls(text))
	}
	if strings.Contains(text, "::") {
		text = f.colonCommand.ReplaceAllString(text, ": :$1")
	}
	if strings.Contains(text, "##") {
		text = f.hashCommand.ReplaceAllString(text, "## $1")
	}
	return text
}

func isUnsafe(r rune) bool {
	if r <= '~' {
		return r < ' ' && r != '\n' && r != '\t'
	}
	return r == unicode.ReplacementChar || unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp)
}

func withoutControls(text string) string {
	lines := strings.Split(strings.ToValidUTF8(text, "\uFFFD"), "\n")
	for i, line := range lines {
		// Line by line, so that an unfinished sequence cannot swallow the rest.
		lines[i] = strings.Map(func(r rune) rune {
			switch {
			case r == '\r':
				return ' '
			case r != unicode.ReplacementChar && isUnsafe(r):
				return -1
			}
			return r
		}, ansi.Strip(strings.TrimSuffix(line, "\r")))
	}
	return strings.Join(lines, "\n")
}

// Copy returns a deep copy of value with every string in it filtered. Working
// on values keeps their serialised form valid, and covers fields added later.
func Copy[T any](f *Filter, value T) T {
	f.replace(reflect.ValueOf(&value).Elem())
	return value
}

// replace filters v in place, first copying whatever it shares with the caller.
func (f *Filter) replace(v reflect.Value) {
	if v.IsZero() {
		return
	}
	switch v.Kind() {
	case reflect.String:
		// Named string types hold berth's own constants, such as states, which must not be masked.
		if v.Type() == reflect.TypeFor[string]() || !isKeyword(v.String()) {
			v.SetString(f.String(v.String()))
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanSet() {
				f.replace(field)
			}
		}
	case reflect.Pointer:
		v.Set(f.copyOf(v.Elem()).Addr())
	case reflect.Interface:
		v.Set(f.copyOf(v.Elem()))
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			f.replace(v.Index(i))
		}
	case reflect.Map:
		filtered := reflect.MakeMapWithSize(v.Type(), v.Len())
		for key, value := range v.Seq2() {
			filtered.SetMapIndex(f.copyOf(key), f.copyOf(value))
		}
		v.Set(filtered)
	default:
	}
}

func (f *Filter) copyOf(v reflect.Value) reflect.Value {
	fresh := reflect.New(v.Type()).Elem()
	fresh.Set(v)
	f.replace(fresh)
	return fresh
}

func isKeyword(s string) bool { return strings.Trim(s, "abcdefghijklmnopqrstuvwxyz") == "" }
