// Package manifest reads Kubernetes objects from YAML and JSON: files,
// directories, URLs and standard input. It keeps the objects as they were
// written, with the place that each came from, and needs no cluster.
package manifest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"berth.dev/berth/internal/userfile"
	"berth.dev/berth/object"
)

// Load reads the objects of all sources, in order. A source is a file, a
// directory, which is read recursively, an http or https URL, or "-" for stdin.
//
// A source that yields no object is an error: it is what a failed command
// leaves in a pipe, and deploying the rest would prune what it should have held.
// Errors are reported together, each as an [*object.InputError]. The objects
// that come with them are incomplete, and good only for finding further errors.
//
// A file that sops has encrypted is decrypted by the sops on PATH.
func Load(ctx context.Context, sources []string, stdin io.Reader) ([]object.Object, error) {
	input, err := Read(ctx, sources, stdin)
	return input.Objects, err
}

// Input is what was read.
type Input struct {
	Objects []object.Object
	// Decrypted are the values that sops decrypted, for [object.Instance.Secrets].
	Decrypted []string
}

// Read is [Load] for a caller that must keep decrypted values out of its output.
func Read(ctx context.Context, sources []string, stdin io.Reader) (Input, error) {
	if i := slices.Index(sources, userfile.Stdin); i >= 0 && slices.Contains(sources[i+1:], userfile.Stdin) {
		return Input{}, errors.New(`standard input can be read only once; give "-" once`)
	}
	limits := new(budget)
	files := make([][]*file, len(sources))
	var reading errgroup.Group
	reading.SetLimit(parallelReads)
	for i, source := range sources {
		reading.Go(func() error {
			files[i] = read(ctx, source, stdin, limits)
			return ctx.Err()
		})
	}
	if err := reading.Wait(); err != nil {
		return Input{}, err
	}
	if err := decodeAll(ctx, slices.Concat(files...), limits); err != nil {
		return Input{}, err
	}
	if err := decryptAll(ctx, slices.Concat(files...), limits); err != nil {
		return Input{}, err
	}

	var all collector
	for i, source := range sources {
		objects, errs := len(all.objects), len(all.errs)
		for _, f := range files[i] {
			all.addFile(f)
		}
		if len(all.objects) == objects && len(all.errs) == errs {
			all.fail(object.Origin{File: Location(source)}, fmt.Errorf("%w; check the path, or the command that wrote this input", ErrNoObjects))
		}
	}
	return Input{Objects: all.objects, Decrypted: all.decrypted()}, all.err()
}

// Parse reads the objects in data, which may be none. The file name is used in
// origins and errors only.
func Parse(name string, data []byte) ([]object.Object, error) {
	var decoder Decoder
	if err := decoder.limits.spendBytes(len(data)); err != nil {
		return nil, &object.InputError{Origin: object.Origin{File: name}, Err: err}
	}
	return decoder.Objects(name, data)
}

const parallelReads = 8

// Errors that a caller may want to add advice to.
var (
	ErrNoObjects     = errors.New("no Kubernetes objects found")
	ErrKustomization = errors.New("it must be built by kustomize")
	ErrHelmChart     = errors.New("this directory is a Helm chart")
)

// file is the text of one file, download or pipe, or the reason there is none.
type file struct {
	name     string
	sections []section
	err      error
	// tree is set when the file was found in a directory, not named by the user.
	tree *tree
	// ifSkipped is the error to report if a file in a tree holds no manifest.
	ifSkipped error
	// decrypted are the values that sops decrypted.
	decrypted []string
}

func sectionsOf(data []byte, limits *budget) ([]section, error) {
	text, err := Text(data)
	if err != nil {
		return nil, err
	}
	if err := limits.spendTokens(text); err != nil {
		return nil, err
	}
	return split(text)
}

// decodeAll decodes every section of files, on all cores. The syntax tree of a
// section is many times its size, so a semaphore limits the large ones in flight.
func decodeAll(ctx context.Context, files []*file, limits *budget) error {
	var queue []*section
	for _, f := range files {
		for i := range f.sections {
			queue = append(queue, &f.sections[i])
		}
	}
	next := make(chan *section, len(queue))
	for _, s := range queue {
		next <- s
	}
	close(next)

	memory := semaphore.NewWeighted(maxTokens)
	var workers errgroup.Group
	for range min(runtime.GOMAXPROCS(0), len(queue)) {
		workers.Go(func() error {
			for s := range next {
				weight := int64(min(len(s.text), maxTokens))
				if err := memory.Acquire(ctx, weight); err != nil {
					return err
				}
				s.decode(limits)
				memory.Release(weight)
			}
			return nil
		})
	}
	return workers.Wait()
}
