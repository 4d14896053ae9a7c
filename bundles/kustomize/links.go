package kustomize

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/resid"
)

// bookkeeping starts the annotations in which kustomize keeps objects' names.
const bookkeeping = "internal.config.kubernetes.io"

var hashSuffix = regexp.MustCompile(`-[0-9a-z]{10}$`)

// links say which parts may affect each other. In a divisible kustomization an
// object has a bearing on another only by its name: a reference is renamed with
// it, a patch or a generator picks it, or the two collide. So a part is taken to
// need every part that has any of its strings as a name, at any stage.
type links struct {
	named   map[string][]*part
	strings map[*part][]string
	// writtenIn and movedTo hold the namespaces that objects start in, and those
	// that a kustomization takes them to.
	writtenIn, movedTo map[string]bool
}

func (t *tree) links() (*links, error) {
	l := &links{named: map[string][]*part{}, strings: map[*part][]string{}, writtenIn: map[string]bool{}, movedTo: map[string]bool{}}
	for _, p := range t.parts {
		ids, texts, err := t.contentOf(p)
		if err != nil {
			return nil, err
		}
		for _, id := range ids {
			l.addObject(p, id)
		}
		for _, text := range texts {
			if err := l.addStrings(p, text); err != nil {
				return nil, err
			}
		}
	}
	// A reference with a namespace, such as a RoleBinding's subject, follows an
	// object that was moved there only if no object at all was written there.
	for namespace := range l.movedTo {
		if l.writtenIn[namespace] {
			return nil, errIndivisible
		}
	}
	return l, nil
}

// contentOf returns the objects that p brings, and the YAML that it holds.
func (t *tree) contentOf(p *part) (ids []resid.ResId, texts [][]byte, err error) {
	if p.kustomization == nil {
		resources, err := provider.NewDepProvider().GetResourceFactory().SliceFromBytes([]byte(p.document))
		for _, resource := range resources {
			ids = append(ids, resource.CurId())
		}
		return ids, [][]byte{[]byte(p.document)}, err
	}
	for kind, generator := range generatorsOf(p.kustomization) {
		ids = append(ids, resid.NewResIdWithNamespace(resid.NewGvk("", "v1", kind), generator.Name, generator.Namespace))
	}
	for _, patch := range p.kustomization.Patches {
		text := []byte(patch.Patch)
		if patch.Path != "" {
			if text, err = t.readBeside(p, patch.Path); err != nil {
				return nil, nil, err
			}
		}
		if renames(text) {
			return nil, nil, errIndivisible
		}
		texts = append(texts, text)
	}
	text, err := withResources(p.kustomization, nil)
	return ids, append(texts, text), err
}

func (l *links) addObject(p *part, id resid.ResId) {
	names := []string{id.Name}
	name, written := id.Name, id.EffectiveNamespace()
	l.writtenIn[written] = true
	for above := p; above != nil; above = above.parent {
		k := above.kustomization
		if k == nil {
			continue
		}
		names = append(names, k.NamePrefix+name, k.NamePrefix+name+k.NameSuffix)
		name = k.NamePrefix + name + k.NameSuffix
		if id.Kind == types.NamespaceKind && k.Namespace != "" {
			names = append(names, k.Namespace)
		}
		if k.Namespace != "" && k.Namespace != written && !id.IsClusterScoped() {
			l.movedTo[k.Namespace] = true
		}
	}
	for _, name := range slices.Compact(names) {
		// What ends like a hash may be the final name of a generated object.
		for _, name := range slices.Compact([]string{name, hashSuffix.ReplaceAllString(name, "")}) {
			l.named[name] = append(l.named[name], p)
			l.strings[p] = append(l.strings[p], name)
		}
	}
}

func (l *links) addStrings(p *part, text []byte) error {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var root yaml.Node
		if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for queue := []*yaml.Node{&root}; len(queue) > 0; queue = append(queue[1:], queue[0].Content...) {
			if strings.Contains(queue[0].Value, bookkeeping) {
				return errIndivisible
			}
			if queue[0].Kind == yaml.ScalarNode {
				l.strings[p] = append(l.strings[p], queue[0].Value)
			}
		}
	}
}

// A group is a set of parts that holds all that each of them needs.
type group struct {
	links    *links
	parts    map[*part]bool
	followed map[string]bool
}

func (l *links) newGroup() *group {
	return &group{links: l, parts: map[*part]bool{}, followed: map[string]bool{}}
}

// add takes in p and what it needs, and appends to added those that are new.
func (g *group) add(added []*part, p *part) []*part {
	if p == nil || g.parts[p] {
		return added
	}
	g.parts[p] = true
	added = g.add(append(added, p), p.parent)
	for _, text := range g.links.strings[p] {
		if named := g.links.named[text]; len(named) > 0 && !g.followed[text] {
			g.followed[text] = true
			for _, other := range named {
				added = g.add(added, other)
			}
		}
	}
	return added
}
