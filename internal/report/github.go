package report

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"berth.dev/berth/internal/lint/errlist"
	"berth.dev/berth/internal/report/plain"
	"berth.dev/berth/internal/report/render"
	"berth.dev/berth/object"
)

// mostAnnotations is as many errors as GitHub keeps for a step.
const mostAnnotations = 10

func (p *Printer) inGitHubActions() bool { return p.options.Getenv("GITHUB_ACTIONS") == "true" }

// writeJobSummary only warns if it fails: the user did not ask for the summary, and a container is
// often given the variable without the file.
func (p *Printer) writeJobSummary(o outcome) {
	path := p.options.Getenv("GITHUB_STEP_SUMMARY")
	if path == "" || !p.inGitHubActions() {
		return
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, fileMode)
	if err == nil {
		_, err = file.WriteString(o.markdown() + "\n")
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		p.Info("no job summary: " + err.Error())
	}
}

// annotate writes to a stream that no program parses. The runner reads both.
func (p *Printer) annotate(o outcome, cause error) {
	out := p.options.Stderr
	if p.options.LogFormat == formatJSON {
		out = p.options.Stdout
	}
	if !p.inGitHubActions() || p.options.LogFormat == formatJSON && p.options.Output != formatText {
		return
	}
	annotations := plain.Copy(p.filter, annotationsOf(cause))
	messages := o.errors()
	if cause != nil && o.failure != "" {
		messages = messages[1:]
	}
	for _, message := range messages {
		annotations = append(annotations, render.Annotation{Message: message})
	}
	for _, result := range o.results {
		annotations = append(annotations, render.Annotations(result)...)
	}
	if len(annotations) > mostAnnotations {
		rest := fmt.Sprintf("and %d more; the log and the job summary have them", len(annotations)-mostAnnotations+1)
		annotations = append(annotations[:mostAnnotations-1], render.Annotation{Message: rest})
	}
	for _, annotation := range annotations {
		annotation.Origin.File = p.repositoryPath(annotation.Origin.File)
		_, _ = io.WriteString(out, annotation.String()+"\n")
	}
}

// annotationsOf gives each input error in a tree of errors its own annotation.
func annotationsOf(err error) []render.Annotation {
	var annotations []render.Annotation
	for _, one := range errlist.Split(err) {
		input, found := errors.AsType[*object.InputError](one)
		switch inner := errors.Unwrap(one); {
		case !found:
			annotations = append(annotations, render.Annotation{Message: one.Error()})
		case errors.Is(inner, input):
			annotations = append(annotations, annotationsOf(inner)...)
		default:
			annotations = append(annotations, render.Annotation{Origin: input.Origin, Message: input.Err.Error()})
		}
	}
	return annotations
}

// repositoryPath returns the path by which GitHub knows a file, whichever
// directory the step runs in, and none for a URL.
func (p *Printer) repositoryPath(file string) string {
	if file == "" || strings.Contains(file, "://") {
		return ""
	}
	if absolute, err := filepath.Abs(file); err == nil {
		relative, err := filepath.Rel(p.options.Getenv("GITHUB_WORKSPACE"), absolute)
		if err == nil && filepath.IsLocal(relative) {
			file = relative
		}
	}
	return filepath.ToSlash(filepath.Clean(file))
}
