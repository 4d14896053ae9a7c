package kustomize

import (
	"encoding/json"
	"io/fs"
	"maps"
	"slices"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/resid"
)

const (
	// batchSize is the number of objects at which kustomize spends about as long
	// on comparing them as on starting a build.
	batchSize = 50
	// bytesPerPair is how much text kustomize reads in the time that it takes to
	// compare two objects. Batches save the comparing, but are read twice.
	bytesPerPair = 4
)

// runInBatches returns what [run] would, in time that grows with the number of
// objects. kustomize compares each object with all others at every step, so it
// is given a few at a time, together with those that they may depend on.
//
// An error means only that the kustomization is to be built whole, which also
// gives the right words for a mistake.
func runInBatches(disk *disk, dir string, size int) ([]rendered, error) {
	t, err := readTree(disk, dir)
	if err != nil {
		return nil, err
	}
	if !t.hasManySmallParts(size) {
		return nil, errIndivisible
	}
	batches, err := t.batches(size)
	if err != nil {
		return nil, err
	}
	// Two objects with one ID share a name, and so a batch, which fails. An ID
	// that comes up again is therefore the same object.
	built := map[resid.ResId]rendered{}
	for _, parts := range batches {
		view, err := t.viewOf(parts)
		if err != nil {
			return nil, err
		}
		resources, err := run(view, dir)
		if err != nil {
			return nil, err
		}
		for _, r := range resources {
			built[r.id] = r
		}
	}
	return inLegacyOrder(built)
}

func (t *tree) hasManySmallParts(size int) bool {
	bytes := 0
	for _, p := range t.parts {
		bytes += len(p.document)
	}
	return len(t.parts) > 3*size && len(t.parts)*len(t.parts)*bytesPerPair > bytes
}

// batches returns groups of parts that cover the tree. At least half of each
// but the last is new, so that what many parts need is not built over and over.
func (t *tree) batches(size int) ([][]*part, error) {
	links, err := t.links()
	if err != nil {
		return nil, err
	}
	var batches [][]*part
	total, covered := 0, map[*part]bool{}
	for _, p := range t.parts {
		total += p.weight()
	}
	for rest := t.parts; len(rest) > 0; {
		g := links.newGroup()
		for fresh, repeated := 0, 0; len(rest) > 0 && (fresh < max(size, repeated) || covered[rest[0]]); rest = rest[1:] {
			if covered[rest[0]] {
				continue
			}
			for _, p := range g.add(nil, rest[0]) {
				if covered[p] {
					repeated += p.weight()
				} else {
					fresh += p.weight()
				}
				covered[p] = true
			}
			if fresh+repeated > total*2/3 {
				return nil, errIndivisible
			}
		}
		batches = append(batches, slices.SortedFunc(maps.Keys(g.parts), func(a, b *part) int { return a.index - b.index }))
	}
	return batches, nil
}

// weight is the work that p adds to a batch, in objects.
func (p *part) weight() int {
	if k := p.kustomization; k != nil {
		return 1 + len(k.Patches) + len(k.ConfigMapGenerator) + len(k.SecretGenerator)
	}
	return 1
}

// A view is the disk with only some parts of a tree on it.
type view struct {
	filesys.FileSystem

	files    map[string][]byte
	embedded map[string]bool
}

func (t *tree) viewOf(parts []*part) (view, error) {
	v := view{FileSystem: t.disk, files: map[string][]byte{}, embedded: t.embedded}
	entries := map[*part][]string{}
	for _, p := range parts {
		entries[p.parent] = append(entries[p.parent], p.entry)
		v.files[p.file] = append(v.files[p.file], p.document...)
	}
	for _, p := range parts {
		if p.kustomization != nil {
			text, err := withResources(p.kustomization, slices.Compact(entries[p]))
			if err != nil {
				return view{}, err
			}
			v.files[p.file] = text
		}
	}
	return v, nil
}

// ReadFile implements [filesys.FileSystem].
func (v view) ReadFile(path string) ([]byte, error) {
	if text, ok := v.files[path]; ok {
		return text, nil
	}
	if v.embedded[path] {
		return v.FileSystem.ReadFile(path)
	}
	return nil, fs.ErrNotExist
}

func withResources(k *types.Kustomization, resources []string) ([]byte, error) {
	changed := *k
	// Metadata has no effect, but with no field at all a kustomization is refused.
	changed.Resources, changed.MetaData = resources, &types.ObjectMeta{}
	return json.Marshal(changed)
}
