package kustomize

import (
	"bufio"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"berth.dev/berth/object"
)

// checkEnvFile refuses the lines that kustomize would misread. It takes a line
// without "=" for a key, which shows a Secret's value in every diff, and it
// silently drops a long line and all that follow it.
func (d *disk) checkEnvFile(path string, text []byte, isSecret bool) {
	for i, line := range strings.Split(string(text), "\n") {
		var problem string
		key, value, found := strings.Cut(strings.TrimSpace(line), "=")
		switch {
		case len(line) >= bufio.MaxScanTokenSize:
			problem = "kustomize cannot read a line of 64 KiB or more; move the value to a file of its own, under files"
		case key == "" && !found || strings.HasPrefix(key, "#"):
		case isSecret && !found || len(validation.IsConfigMapKey(key)) > 0:
			problem = "the line is not KEY=VALUE; write it so, with only letters, digits, '-', '_' and '.' in the key"
		case isSecret:
			d.secrets.Add(value)
		}
		if problem != "" {
			d.errs = append(d.errs, &object.InputError{Origin: object.Origin{File: displayName(path), Line: i + 1}, Err: errors.New(problem)})
			return
		}
	}
}
