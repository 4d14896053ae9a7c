package kustomize

import (
	"iter"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/internal/userfile"
	"berth.dev/berth/object"
)

// disk is the file system that kustomize reads. On their way, resource files
// get the decoding, limits and errors of any other manifest.
type disk struct {
	filesys.FileSystem

	// resources holds the real paths that kustomizations list as resources.
	resources map[string]bool
	// patches holds those listed as patches.
	patches map[string]bool
	// texts holds the files that have been checked: a base that several overlays
	// share is read once for each.
	texts   map[string][]byte
	sources sources
	errs    []error
}

func newDisk() *disk {
	return &disk{
		FileSystem: filesys.MakeFsOnDisk(),
		resources:  map[string]bool{},
		patches:    map[string]bool{},
		texts:      map[string][]byte{},
		sources:    sources{},
	}
}

// ReadFile implements [filesys.FileSystem]. Files that generators embed are
// returned byte for byte.
func (d *disk) ReadFile(path string) ([]byte, error) {
	if text, checked := d.texts[path]; checked {
		return text, nil
	}
	data, err := d.FileSystem.ReadFile(path)
	isKustomization := slices.Contains(konfig.RecognizedKustomizationFileNames(), filepath.Base(path))
	if err != nil || !isKustomization && !d.resources[path] && !d.patches[path] {
		return data, err
	}
	text, err := manifest.Text(data)
	switch {
	case err != nil:
		d.errs = append(d.errs, &object.InputError{Origin: object.Origin{File: userfile.ShortPath(path)}, Err: err})
	case d.resources[path]:
		text = d.readResource(path, text)
	case isKustomization:
		d.noteKustomization(path, text)
	default:
		return text, nil // A patch may yet be listed as a resource.
	}
	d.texts[path] = text
	return text, nil
}

// readResource returns no text for a file with mistakes, so that kustomize goes
// on to the others.
func (d *disk) readResource(path string, text []byte) []byte {
	objects, err := manifest.Parse(userfile.ShortPath(path), text)
	if err != nil {
		d.errs = append(d.errs, err)
		return nil
	}
	for _, obj := range objects {
		d.sources.add(obj)
	}
	return text
}

func (d *disk) noteKustomization(path string, text []byte) {
	var k types.Kustomization
	if k.Unmarshal(text) != nil {
		return // kustomize is about to report it.
	}
	k.FixKustomization()
	note := func(set map[string]bool, name string) {
		if resolved, err := filepath.EvalSymlinks(filepath.Join(filepath.Dir(path), name)); err == nil {
			set[resolved] = true
		}
	}
	for _, resource := range k.Resources {
		note(d.resources, resource)
	}
	for _, patch := range k.Patches {
		note(d.patches, patch.Path)
	}
	for kind, generator := range generatorsOf(&k) {
		d.sources.addGenerated(kind, generator, userfile.ShortPath(path))
	}
}

// generatorsOf yields each generator with the kind that it makes.
func generatorsOf(k *types.Kustomization) iter.Seq2[string, types.GeneratorArgs] {
	return func(yield func(string, types.GeneratorArgs) bool) {
		for _, generator := range k.ConfigMapGenerator {
			if !yield("ConfigMap", generator.GeneratorArgs) {
				return
			}
		}
		for _, generator := range k.SecretGenerator {
			if !yield("Secret", generator.GeneratorArgs) {
				return
			}
		}
	}
}
