package manifest

import (
	"errors"

	"berth.dev/berth/bundles/internal/secrets"
	"berth.dev/berth/internal/lint/errlist"
	"berth.dev/berth/object"
)

// collector gathers objects and errors in the order of the input.
type collector struct {
	files   []*file
	objects []object.Object
	errs    []error
	// overLimit is set once a limit on the whole input has been reported.
	overLimit bool
}

func (c *collector) fail(origin object.Origin, err error) {
	if _, ok := errors.AsType[limitError](err); ok {
		if c.overLimit {
			return
		}
		c.overLimit = true
	}
	if syntax, ok := errors.AsType[*syntaxError](err); ok && len(c.errs) <= errlist.Shown {
		err = syntax.explain()
	}
	if located, ok := errors.AsType[*lineError](err); ok {
		origin.Line, err = located.line, located.err
	}
	c.errs = append(c.errs, &object.InputError{Origin: origin, Err: err})
}

// err returns the errors so far, without the values of the files' Secrets.
func (c *collector) err() error {
	if len(c.errs) == 0 {
		return nil
	}
	known := secrets.Of(c.decrypted()...)
	for _, f := range c.files {
		for _, s := range f.sections {
			known.AddDocument(s.rejected)
			for _, doc := range s.documents {
				known.AddDocument(doc.value)
			}
		}
	}
	return known.Redact(errlist.Join(c.errs))
}

func (c *collector) decrypted() []string {
	var values []string
	for _, f := range c.files {
		values = append(values, f.decrypted...)
	}
	return values
}

func (c *collector) addFile(f *file) {
	c.files = append(c.files, f)
	whole := object.Origin{File: f.name}
	if f.err != nil {
		c.fail(whole, f.err)
		return
	}
	if f.tree != nil {
		if skip, err := f.tree.shouldSkip(f); skip {
			if err != nil {
				c.fail(whole, err)
			}
			return
		}
	}
	for _, s := range f.sections {
		for _, doc := range s.documents {
			c.addDocument(f.name, doc)
		}
		for _, err := range s.errs {
			c.fail(whole, err)
		}
	}
}
