package chart

import (
	"errors"

	"cuelang.org/go/cue/cuecontext"
	cueparser "cuelang.org/go/cue/parser"
	"cuelang.org/go/encoding/yaml"

	"berth.dev/berth/bundles/internal/cueval"
)

// MaskValues returns an instance's Values as a values file, with *** in place of
// what is secret by the rule for modules.
func MaskValues(values string, secrets []string) (string, error) {
	syntax, err := cueparser.ParseFile("values", values)
	if err != nil {
		// The parser's message may quote a value.
		return "", errors.New("the stored values are not valid JSON; apply the instance again to rewrite them")
	}
	masked, err := cueval.Mask(syntax, secrets, 0)
	if err != nil {
		return "", err
	}
	text, err := yaml.Encode(cuecontext.New().CompileString(masked))
	return string(text), err
}
