package oci

import (
	"bytes"
	"errors"
	"path"
	"regexp"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/internal/lint/errlist"
	"berth.dev/berth/object"
)

// check refuses files that must not be published: CUE that does not parse, and
// credentials, which cannot be taken back once they are in a registry.
func (t tree) check() error {
	// A PEM header counts only with a key after it, since schemas quote the header.
	privateKey := regexp.MustCompile(`AGE-SECRET-KEY-[0-9A-Z]|PRIVATE KEY( BLOCK)?-----(\s|\\[rn])+([0-9A-Za-z+/]{16}|[A-Z][\w-]+: )`)
	paths := t.paths()
	errs := make([]error, len(paths))
	var checking errgroup.Group
	checking.SetLimit(runtime.GOMAXPROCS(0))
	for i, name := range paths {
		checking.Go(func() error {
			data := t[name].data
			mayHoldKey := bytes.Contains(data, []byte("SECRET-KEY")) || bytes.Contains(data, []byte("PRIVATE KEY"))
			switch {
			case mayHoldKey && privateKey.Match(data), slices.Contains([]string{"age.key", ".env"}, path.Base(name)), slices.Contains([]string{".p12", ".pfx"}, path.Ext(name)):
				errs[i] = &object.InputError{Origin: object.Origin{File: name}, Err: errors.New("the file holds a private key or other credentials; move it out of the module, or list it in " + ignoreFile)}
			case path.Ext(name) == ".cue":
				_, errs[i] = cueval.Parse(name, data)
			}
			return nil
		})
	}
	_ = checking.Wait() // The errors are in errs.
	return errlist.Join(slices.DeleteFunc(errs, func(err error) bool { return err == nil }))
}
