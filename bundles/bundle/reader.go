package bundle

import (
	"iter"

	"cuelang.org/go/cue"

	"berth.dev/berth/bundles/internal/cueval"
)

// A reader takes typed data from concrete CUE and collects the errors. A value
// that does not exist reads as empty.
type reader struct {
	errs []error
}

func (r *reader) check(err error) {
	if err != nil {
		r.errs = append(r.errs, err)
	}
}

func (r *reader) expect(value cue.Value, kind cue.Kind, err error) {
	if err != nil && value.Exists() {
		r.check(cueval.Invalid(value, "want a %s, got %s", kind, value.IncompleteKind()))
	}
}

func (r *reader) text(value cue.Value) string {
	text, err := value.String()
	r.expect(value, cue.StringKind, err)
	return text
}

func (r *reader) flag(value cue.Value) bool {
	flag, err := value.Bool()
	r.expect(value, cue.BoolKind, err)
	return flag
}

func (r *reader) items(value cue.Value) []cue.Value {
	var items []cue.Value
	list, err := value.List()
	r.expect(value, cue.ListKind, err)
	for err == nil && list.Next() {
		items = append(items, list.Value())
	}
	return items
}

func (r *reader) fields(value cue.Value) iter.Seq2[string, cue.Value] {
	return func(yield func(string, cue.Value) bool) {
		fields, err := value.Fields()
		r.expect(value, cue.StructKind, err)
		for err == nil && fields.Next() {
			if !yield(fields.Selector().Unquoted(), fields.Value()) {
				return
			}
		}
	}
}
