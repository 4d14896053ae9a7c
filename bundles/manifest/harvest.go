package manifest

import (
	"errors"

	"berth.dev/berth/bundles/internal/secrets"
	"berth.dev/berth/internal/lint/mistakes"
	"berth.dev/berth/object"
)

// harvest gathers objects and mistakes in the order of the input.
type harvest struct {
	files   []*file
	objects []object.Object
	errs    []error
	// overLimit is set once a limit on the whole input has been reported.
	overLimit bool
}

func (h *harvest) fail(origin object.Origin, err error) {
	if _, ok := errors.AsType[limitError](err); ok {
		if h.overLimit {
			return
		}
		h.overLimit = true
	}
	if syntax, ok := errors.AsType[*syntaxError](err); ok && len(h.errs) <= mistakes.Shown {
		err = syntax.explain()
	}
	if located, ok := errors.AsType[*lineError](err); ok {
		origin.Line, err = located.line, located.err
	}
	h.errs = append(h.errs, &object.InputError{Origin: origin, Err: err})
}

// err returns the errors so far, without the values of the files' Secrets.
func (h *harvest) err() error {
	if len(h.errs) == 0 {
		return nil
	}
	known := secrets.Of()
	for _, f := range h.files {
		for _, s := range f.sections {
			known.AddDocument(s.rejected)
			for _, doc := range s.documents {
				known.AddDocument(doc.value)
			}
		}
	}
	return known.Redact(mistakes.Join(h.errs))
}

func (h *harvest) addFile(f *file) {
	h.files = append(h.files, f)
	whole := object.Origin{File: f.name}
	if f.err != nil {
		h.fail(whole, f.err)
		return
	}
	if f.tree != nil {
		if skip, err := f.tree.bystander(f); skip {
			if err != nil {
				h.fail(whole, err)
			}
			return
		}
	}
	for _, s := range f.sections {
		for _, doc := range s.documents {
			h.addDocument(f.name, doc)
		}
		for _, err := range s.errs {
			h.fail(whole, err)
		}
	}
}
