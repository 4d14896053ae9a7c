package manifest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/bundles/internal/sops"
	"berth.dev/berth/internal/userfile"
)

// decryptAll decrypts the decoded files that are encrypted, and decodes them
// again. Several go at once, since each may wait for a key service.
func decryptAll(ctx context.Context, files []*file, limits *budget) error {
	var decrypting errgroup.Group
	decrypting.SetLimit(parallelReads)
	for _, f := range files {
		if f.needsDecrypting() {
			decrypting.Go(func() error {
				f.err = f.decrypt(ctx, limits)
				return ctx.Err()
			})
		}
	}
	return decrypting.Wait()
}

// needsDecrypting is false for the values and settings in a directory, which are
// skipped anyway, and for which the user may have no key.
func (f *file) needsDecrypting() bool {
	first := slices.IndexFunc(f.sections, func(s section) bool { return s.mac() != "" })
	if first < 0 || f.tree == nil {
		return first >= 0
	}
	if sops.IsWholeFile(f.name, f.sections[first].text) {
		return !isValuesName(f.name)
	}
	skip, _ := f.tree.shouldSkip(f)
	return !skip
}

// decrypt replaces the encrypted sections by their plaintext. The documents of
// one encrypted file have the same MAC, and sops needs them together. A stream
// may hold several such files, and plain documents between them.
func (f *file) decrypt(ctx context.Context, limits *budget) error {
	var sections []section
	for rest := f.sections; len(rest) > 0; {
		end := 1
		for end < len(rest) && rest[end].mac() == rest[0].mac() {
			end++
		}
		together := rest[:end]
		rest = rest[end:]
		if wanted := slices.IndexFunc(together, section.isForBerthToDecrypt); wanted >= 0 {
			plain, err := f.decryptTogether(ctx, together, limits)
			if err != nil {
				return together[wanted].locate(err)
			}
			together = plain
		}
		sections = append(sections, together...)
	}
	f.sections = sections
	return nil
}

func (f *file) decryptTogether(ctx context.Context, encrypted []section, limits *budget) ([]section, error) {
	texts := make([][]byte, len(encrypted))
	for i, s := range encrypted {
		texts[i] = s.text
	}
	plain, err := sops.Decrypt(ctx, f.name, bytes.Join(texts, []byte("---\n")))
	if err != nil || !plain.WasEncrypted() {
		return encrypted, err
	}
	f.decrypted = append(f.decrypted, plain.Secrets...)
	documents, err := plain.Documents()
	if err != nil {
		return nil, err
	}
	// sops also adds its metadata to a document of comments.
	encrypted = slices.DeleteFunc(slices.Clone(encrypted), func(s section) bool { return len(s.fields()) == 1 })
	if len(documents) != len(encrypted) {
		return nil, errors.New("sops printed another number of documents than it was given; check the file with 'sops decrypt'")
	}
	var sections []section
	for i, s := range encrypted {
		if !s.isForBerthToDecrypt() {
			sections = append(sections, s)
			continue
		}
		parts, err := sectionsOf(documents[i], limits)
		if err != nil {
			return nil, err
		}
		for _, part := range parts {
			part.offset += s.offset
			part.decode(limits)
			sections = append(sections, part)
		}
	}
	return sections, nil
}

// fields returns the top-level fields of a section that is one mapping.
func (s section) fields() map[string]any {
	if len(s.documents) != 1 {
		return nil
	}
	fields, _ := s.documents[0].value.(map[string]any)
	return fields
}

// mac returns sops' checksum of the file that the section is from, if it is encrypted.
func (s section) mac() string {
	mac, _, _ := unstructured.NestedString(s.fields(), "sops", "mac")
	return mac
}

// isForBerthToDecrypt is false for a custom resource whose kind can be read. An
// operator may be meant to decrypt it, and its plaintext would be stored where
// no Secret's permissions protect it.
func (s section) isForBerthToDecrypt() bool {
	if s.mac() == "" || len(s.fields()) == 1 {
		return false
	}
	obj := unstructured.Unstructured{Object: s.fields()}
	if userfile.IsEncrypted(obj.GetAPIVersion()) || userfile.IsEncrypted(obj.GetKind()) {
		return true
	}
	group := obj.GroupVersionKind().Group
	return !strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io")
}

// locate gives err the line of the section's document and, if it can be read, its name.
func (s section) locate(err error) error {
	obj := unstructured.Unstructured{Object: s.fields()}
	if name := obj.GetKind() + "/" + obj.GetName(); obj.GetName() != "" && !userfile.IsEncrypted(name) {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return &lineError{line: s.documents[0].line, err: err}
}

// text joins the sections again, each on the line where it was, as far as the
// ones before it leave room.
func (f *file) text() []byte {
	var text []byte
	lines := 0
	for i, s := range f.sections {
		if i > 0 {
			// Blank lines would become part of a block scalar that ends the document before.
			padding := max(0, s.offset-lines-1)
			text = append(append(text, bytes.Repeat([]byte("#\n"), padding)...), "---\n"...)
			lines += padding + 1
		}
		text = append(text, s.text...)
		lines += countLines(s.text)
	}
	return text
}
