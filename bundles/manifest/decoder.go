package manifest

import (
	"context"

	"berth.dev/berth/internal/userfile"
	"berth.dev/berth/object"
)

// A Decoder reads files one at a time, for a source that learns of them as it
// goes. The limits on input apply to all of them together. The zero value is
// ready to use.
type Decoder struct {
	// AllowRepeatedKeys is for values files, in which CUE unifies repeated keys.
	AllowRepeatedKeys bool

	limits budget
}

// Read returns the bytes of a file or an http or https URL.
func (d *Decoder) Read(ctx context.Context, source string) ([]byte, error) {
	if IsURL(source) {
		return download(ctx, source, &d.limits)
	}
	return readFile(source, &d.limits)
}

// Objects returns the objects in data, which may be none. The file name is used
// in origins and errors only.
func (d *Decoder) Objects(name string, data []byte) ([]object.Object, error) {
	var all collector
	all.addFile(d.decode(name, data))
	if err := all.err(); err != nil {
		return nil, err
	}
	return all.objects, nil
}

// Documents is like [Decoder.Objects] for YAML or JSON of any shape.
func (d *Decoder) Documents(name string, data []byte) ([]any, error) {
	f, whole := d.decode(name, data), object.Origin{File: name}
	all := collector{files: []*file{f}}
	if f.err != nil {
		all.fail(whole, f.err)
	}
	var values []any
	for _, s := range f.sections {
		for _, doc := range s.documents {
			values = append(values, doc.value)
		}
		for _, err := range s.errs {
			all.fail(whole, err)
		}
	}
	return values, all.err()
}

// Decrypt returns YAML or JSON with the documents decrypted that [Load] would
// decrypt, and the values that were encrypted. It leaves other errors to
// [Decoder.Objects] and [Decoder.Documents].
func (d *Decoder) Decrypt(ctx context.Context, name string, data []byte) (text []byte, decrypted []string, err error) {
	if !userfile.IsEncrypted(string(data)) {
		return data, nil, nil
	}
	f := d.decode(name, data)
	if !f.needsDecrypting() {
		return data, nil, nil
	}
	if err := f.decrypt(ctx, &d.limits); err != nil {
		all := collector{files: []*file{f}}
		all.fail(object.Origin{File: name}, err)
		return nil, nil, all.err()
	}
	return f.text(), f.decrypted, nil
}

func (d *Decoder) decode(name string, data []byte) *file {
	f := &file{name: name}
	if f.sections, f.err = sectionsOf(data, &d.limits); f.err == nil {
		for i := range f.sections {
			f.sections[i].allowRepeatedKeys = d.AllowRepeatedKeys
		}
		f.err = decodeAll(context.Background(), []*file{f}, &d.limits)
	}
	return f
}
