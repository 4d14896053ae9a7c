package kustomize

import (
	"errors"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"

	"berth.dev/berth/internal/userfile"
)

const separator = "\n---\n"

var separatorLine = regexp.MustCompile(`\n---[ \t]*(#.*)?\n`)

// A part is a kustomization, or one YAML document of a resource file.
type part struct {
	// index is the part's place in its tree.
	index int
	// parent is the kustomization that has entry among its resources.
	parent *part
	entry  string
	// file is the real path of the file that the part is in.
	file string

	kustomization *types.Kustomization
	document      string
}

// A tree is a kustomization on disk and its bases, cut into parts.
type tree struct {
	disk *disk
	// parts are in the order in which kustomize reads them.
	parts []*part
	// listed holds the files of the parts, and embedded those that patches and
	// generators name.
	listed, embedded map[string]bool
}

func readTree(disk *disk, dir string) (*tree, error) {
	t := &tree{disk: disk, listed: map[string]bool{}, embedded: map[string]bool{}}
	if err := t.addKustomization(&part{}, dir); err != nil {
		return nil, err
	}
	for file := range t.embedded {
		if t.listed[file] {
			return nil, errIndivisible
		}
	}
	return t, errors.Join(disk.errs...)
}

func (t *tree) addKustomization(p *part, dir string) error {
	dir, err := userfile.RealPath(dir)
	if err != nil {
		return err
	}
	names := slices.DeleteFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool {
		return !t.disk.Exists(filepath.Join(dir, name))
	})
	if len(names) != 1 {
		return errIndivisible
	}
	// It must not be a link, for other files are found beside it.
	if p.file, err = fileIn(dir, names[0]); err != nil || p.file != filepath.Join(dir, names[0]) {
		return errIndivisible
	}
	text, err := t.readOnce(p.file)
	if err != nil {
		return err
	}
	if p.kustomization, err = parseDivisible(text); err != nil {
		return err
	}
	t.add(p)
	for _, name := range embeddedBy(p.kustomization) {
		file, err := fileIn(dir, name)
		if err != nil {
			return err
		}
		t.embedded[file] = true
	}
	for _, entry := range p.kustomization.Resources {
		if path := filepath.Join(dir, entry); t.disk.IsDir(path) {
			err = t.addKustomization(&part{parent: p, entry: entry}, path)
		} else {
			err = t.addDocuments(p, entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addDocuments leaves each document the separators on both its sides, since
// kustomize reads the last one in a file, and a lone List, a little differently.
func (t *tree) addDocuments(parent *part, entry string) error {
	file, err := fileIn(filepath.Dir(parent.file), entry)
	if err != nil {
		return err
	}
	text, err := t.readOnce(file)
	if err != nil {
		return err
	}
	documents := separatorLine.Split(strings.ReplaceAll(string(text), "\r\n", "\n"), -1)
	for i, document := range documents {
		if i > 0 {
			document = separator + document
		}
		if i < len(documents)-1 {
			document += separator
		}
		t.add(&part{parent: parent, entry: entry, file: file, document: document})
	}
	return nil
}

func (t *tree) add(p *part) {
	p.index, t.parts = len(t.parts), append(t.parts, p)
}

// readOnce refuses a file that is listed twice, as a base of two overlays is.
func (t *tree) readOnce(file string) ([]byte, error) {
	if t.listed[file] {
		return nil, errIndivisible
	}
	t.listed[file] = true
	return t.disk.ReadFile(file)
}

func (t *tree) readBeside(p *part, name string) ([]byte, error) {
	file, err := fileIn(filepath.Dir(p.file), name)
	if err != nil {
		return nil, err
	}
	return t.disk.ReadFile(file)
}

func embeddedBy(k *types.Kustomization) []string {
	var names []string
	for _, patch := range k.Patches {
		if patch.Path != "" {
			names = append(names, patch.Path)
		}
	}
	for _, generator := range generatorsOf(k) {
		for _, source := range generator.FileSources {
			names = append(names, source[strings.Index(source, "=")+1:])
		}
		names = append(names, generator.EnvSources...)
	}
	return names
}

// fileIn returns the real path of name, which must not lead out of dir.
func fileIn(dir, name string) (string, error) {
	file, err := filepath.EvalSymlinks(filepath.Join(dir, name))
	if err != nil {
		return "", err
	}
	if relative, err := filepath.Rel(dir, file); err != nil || !filepath.IsLocal(relative) {
		return "", errIndivisible
	}
	return file, nil
}
