package chart

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	helm "helm.sh/helm/v4/pkg/chart/v2"

	"berth.dev/berth/internal/cuelimit"
	"berth.dev/berth/object"
)

// explainTemplateError gives an error of Helm's engine the file and line at
// which it arose. The engine keeps neither in a type.
func (c *Chart) explainTemplateError(err error) error {
	// The text that tpl was given is a value, and so are the words in it.
	text := regexp.MustCompile(`(tpl function execution for|cannot parse template) "(?:[^"\\]|\\.)*"`).ReplaceAllString(err.Error(), "$1 a value")
	if before, _, ok := strings.Cut(text, "cannot parse template a value"); ok {
		text = before + "the value is not a valid template"
	}
	const place = `([^\s():]+/templates/[^\s():]+):(\d+)(?::\d+)?`
	places := regexp.MustCompile(place).FindAllStringSubmatch(text, -1)
	if len(places) == 0 {
		return errors.New(text)
	}
	origin := func(found []string) object.Origin {
		line, _ := strconv.Atoi(found[2])
		return object.Origin{File: c.fileName(found[1]), Line: line}
	}
	message := regexp.MustCompile(`^(?:parse|execution) error at \(.*?\): `).ReplaceAllString(text, "")
	if message != text {
		return &object.InputError{Origin: origin(places[0]), Err: errors.New(strings.TrimSpace(message))}
	}
	// What remains is a trace from the rendered file down to the failed action.
	last := places[len(places)-1]
	message = text[strings.LastIndex(text, last[0])+len(last[0]):]
	message = regexp.MustCompile(`^:?\s*executing "[^"]*" `).ReplaceAllString(message, "")
	message = strings.Join(strings.Fields(message), " ")
	if len(places) > 1 {
		message += fmt.Sprintf(" (included from %s)", origin(places[0]))
	}
	return &object.InputError{Origin: origin(last), Err: errors.New(message)}
}

// explainLimit words the end of a render that crashed, or took too much time or memory.
func (c *Chart) explainLimit(err error) error {
	if errors.Is(err, cuelimit.ErrCrash) {
		return &object.InputError{Origin: object.Origin{File: c.Source.Location}, Err: errors.New("rendering the chart crashed; check it and the values with helm lint")}
	}
	if !errors.Is(err, cuelimit.ErrLimit) {
		return err
	}
	return &object.InputError{Origin: object.Origin{File: c.Source.Location},
		Err: errors.New("the chart's templates took too much time or memory; look for a loop over a large number in them or in the values")}
}

// withoutQuotes cuts a YAML parser's message short of any text that it quotes.
func withoutQuotes(err error) error {
	if err == nil {
		return nil
	}
	before, message, ok := strings.Cut(err.Error(), "yaml: ")
	if !ok {
		return err
	}
	if quote := regexp.MustCompile("anchor '|[`\"]|map key:|key: ").FindStringIndex(message); quote != nil {
		message = message[:quote[0]] + "value; put it in quotes"
	}
	return errors.New(before + "yaml: " + message)
}

// private returns the user's values that an error must not quote. Any of them
// may be a secret, except for text that the chart itself spells out.
func (c *Chart) private(values Values) []string {
	var texts []string
	eachScalar(nil, values.merged, func(_ []string, value any) {
		text, _ := value.(string)
		public := false
		walk(c.helm, func(sub *helm.Chart) {
			public = public || slices.ContainsFunc(sub.Templates, func(file *common.File) bool { return bytes.Contains(file.Data, []byte(text)) })
		})
		if !public {
			texts = append(texts, text)
		}
	})
	return texts
}
