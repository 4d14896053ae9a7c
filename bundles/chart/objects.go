package chart

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"berth.dev/berth/bundles/chart/internal/draw"
	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/internal/lint/errlist"
	"berth.dev/berth/object"
)

// maxRendered bounds the text that a chart gives, like that of manifests.
const maxRendered = 64 << 20

// document is the text of one object, and Helm's name for its file.
type document struct{ file, text string }

// parser turns rendered text into objects. It remembers them, since most text
// is the same each time that the templates are executed.
type parser struct {
	fileName func(string) string
	parsed   map[document][]object.Object
}

// splitDocuments splits where Helm does, at any line that begins with "---".
// Helm's regular expression takes a sixth of the time of a chart with large CRDs.
func splitDocuments(file, text string) []document {
	var documents []document
	pieces := strings.Split("\n"+strings.TrimLeftFunc(text, unicode.IsSpace), "\n---")
	for i, piece := range pieces {
		if piece = strings.TrimLeftFunc(piece, unicode.IsSpace); piece == "" {
			continue
		}
		if i < len(pieces)-1 {
			piece += "\n"
		}
		documents = append(documents, document{file: file, text: piece})
	}
	return documents
}

// output parses the files that the engine rendered.
func (p *parser) output(files map[string]string, notesFile string) (draw.Output, error) {
	var documents []document
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !strings.HasSuffix(name, "NOTES.txt") {
			for _, doc := range splitDocuments(name, files[name]) {
				// Helm adds a line break, which counts in a block scalar at the end.
				documents = append(documents, document{file: name, text: doc.text + "\n"})
			}
			_, _ = fmt.Fprintf(sum, "%d %s", len(files[name]), files[name])
		}
	}
	objects, err := p.objects(documents)
	return draw.Output{Objects: slices.DeleteFunc(objects, isUnknownHook), Notes: files[notesFile], Digest: fmt.Sprintf("%x", sum.Sum(nil))}, err
}

func (p *parser) objects(documents []document) ([]object.Object, error) {
	size := 0
	for _, doc := range documents {
		if size += len(doc.text); size > maxRendered {
			return nil, &object.InputError{Origin: object.Origin{File: p.fileName(doc.file)},
				Err: fmt.Errorf("the chart renders more than the limit of %d MiB; split it into several instances", maxRendered>>20)}
		}
	}
	objects, errs := make([][]object.Object, len(documents)), make([]error, len(documents))
	var decoder manifest.Decoder
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for i, doc := range documents {
		var known bool
		if objects[i], known = p.parsed[doc]; !known {
			workers.Go(func() error {
				objects[i], errs[i] = parseDocument(&decoder, p.fileName(doc.file), doc.text)
				return nil
			})
		}
	}
	_ = workers.Wait()
	if err := errlist.Join(errlist.Split(errors.Join(errs...))); err != nil {
		return nil, err
	}
	for i, doc := range documents {
		p.parsed[doc] = objects[i]
	}
	return slices.Concat(objects...), nil
}

// parseDocument reads YAML as Helm does, which lets a repeated key win: public
// charts repeat labels. A line of the output is no line of the template, so
// origins have none.
func parseDocument(decoder *manifest.Decoder, file, text string) ([]object.Object, error) {
	origin := object.Origin{File: file}
	data, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		return nil, &object.InputError{Origin: origin, Err: fmt.Errorf("the rendered document is not YAML: %w; check the template's indentation and quotes", withoutQuotes(err))}
	}
	if string(data) == "null" || string(data) == "{}" {
		return nil, nil
	}
	objects, err := decoder.Objects(file, data)
	for _, one := range errlist.Split(err) {
		if located, ok := errors.AsType[*object.InputError](one); ok {
			located.Origin = origin
		}
	}
	for i := range objects {
		objects[i].Origin, objects[i].LineOf = origin, nil
	}
	return objects, err
}

// isUnknownHook reports whether Helm skips obj, as it does Helm 2's crd-install hooks.
func isUnknownHook(obj object.Object) bool {
	events, isHook := obj.GetAnnotations()[draw.HookAnnotation]
	return isHook && slices.ContainsFunc(strings.Split(strings.ToLower(events), ","), func(event string) bool {
		when, what, _ := strings.Cut(strings.TrimSpace(event), "-")
		if when == "test" {
			return what != "" && what != "success"
		}
		return when != "pre" && when != "post" || !slices.Contains([]string{"install", "upgrade", "rollback", "delete"}, what)
	})
}
