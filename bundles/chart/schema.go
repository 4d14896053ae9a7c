package chart

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common/util"
	helm "helm.sh/helm/v4/pkg/chart/v2"

	"berth.dev/berth/object"
)

// checkSchemas validates the values of sub, found at prefix, and of its
// dependencies. Helm's own walk does not say which chart's values it means.
func (c *Chart) checkSchemas(sub *helm.Chart, values map[string]any, prefix []string, user []layer) []error {
	var errs []error
	if sub.Schema != nil {
		err := util.ValidateAgainstSingleSchema(values, sub.Schema)
		if _, invalid := errors.AsType[util.JSONSchemaValidationError](err); invalid {
			errs = c.explainViolations(err.Error(), sub, prefix, user)
		} else if err != nil {
			origin := object.Origin{File: c.fileName(sub.ChartFullPath() + "/values.schema.json")}
			errs = append(errs, &object.InputError{Origin: origin, Err: err})
		}
	}
	for _, dependency := range sub.Dependencies() {
		if own, ok := values[dependency.Name()].(map[string]any); ok {
			errs = append(errs, c.checkSchemas(dependency, own, append(slices.Clip(prefix), dependency.Name()), user)...)
		}
	}
	return errs
}

// violation is a line of the validator's report.
type violation struct {
	depth   int
	path    []string
	message string
}

// parseViolations returns the innermost findings of a report. Helm hides the
// validator's error, so its text is all there is.
func parseViolations(report string) []violation {
	var found []violation
	unescape := strings.NewReplacer("~1", "/", "~0", "~")
	for _, line := range regexp.MustCompile(`(?m)^( *)- at '(.*?)': (.*)$`).FindAllStringSubmatch(report, -1) {
		v := violation{depth: len(line[1]), path: strings.Split(line[2], "/")[1:], message: withoutValue(line[3])}
		for i, step := range v.path {
			v.path[i] = unescape.Replace(step)
		}
		if last := len(found) - 1; last >= 0 && found[last].depth < v.depth {
			found = found[:last]
		}
		found = append(found, v)
	}
	return found
}

// withoutValue takes the value out of a finding.
func withoutValue(message string) string {
	if i := strings.LastIndex(message, "' does not match pattern "); i >= 0 {
		return message[i+2:]
	}
	if format := regexp.MustCompile(`^'.*' (is not valid [\w-]+)`).FindStringSubmatch(message); format != nil {
		return format[1]
	}
	return regexp.MustCompile(`^(minimum|maximum|exclusiveM\w+|multipleOf): got .*, want`).ReplaceAllString(message, "$1: want")
}

func (c *Chart) explainViolations(report string, sub *helm.Chart, prefix []string, user []layer) []error {
	defaults := layer{File: File{Name: c.fileName(sub.ChartFullPath() + "/values.yaml")}}
	for _, file := range sub.Raw {
		if file.Name == "values.yaml" {
			defaults.Data = file.Data
		}
	}
	var errs []error
	for _, v := range parseViolations(report) {
		path := slices.Concat(prefix, v.path)
		at := path
		if unknown := regexp.MustCompile(`^additional properties '(.*?)'`).FindStringSubmatch(v.message); unknown != nil {
			at = append(slices.Clip(path), unknown[1])
		}
		origin, ok := locate(user, at)
		if !ok {
			origin = object.Origin{File: defaults.Name, Line: lineOf(defaults.Data, at[len(prefix):])}
		}
		errs = append(errs, &object.InputError{Origin: origin, Err: fmt.Errorf("%s: %s; see the values.schema.json of chart %s",
			cmp.Or(formatPath(path), "the values"), v.message, sub.Name())})
	}
	if len(errs) == 0 {
		errs = append(errs, fmt.Errorf("the values do not fit the values.schema.json of chart %s", sub.Name()))
	}
	slices.SortFunc(errs, func(a, b error) int { return cmp.Compare(a.Error(), b.Error()) })
	return slices.CompactFunc(errs, func(a, b error) bool { return a.Error() == b.Error() })
}
