// Package target says which objects to look at or wait for, whoever deployed them.
package target

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/labels"

	"berth.dev/berth/object"
)

// Set is all that its Names, Selector and Files pick. With none of them it is the whole namespace.
type Set struct {
	// Namespace is where to look, and where objects of Files that name none belong.
	Namespace string
	// AllNamespaces has a selector, a Helm release or an empty set span the cluster.
	AllNamespaces bool
	// Names are KIND/NAME as kubectl spells it, or helm/RELEASE.
	Names []string
	// Selector is a label selector.
	Selector string
	// Files holds objects that pass only once the live ones hold what they say.
	Files *object.Instance
	// Revision is the commit or version that the Flux and Argo CD objects of the set must have applied.
	Revision string
	// GitDir, if set, is a Git checkout. A later commit counts for Revision if its history there contains it.
	GitDir string
	// HealthRules are the user's own.
	HealthRules []object.HealthRules
}

// Helm takes the place of the kind in the name of a Helm release.
const Helm = "helm"

// Check refuses a set that no cluster could make sense of.
func (s Set) Check() error {
	for _, word := range s.Names {
		kind, name, _ := strings.Cut(word, "/")
		if kind == "" || name == "" || len(content.IsPathSegmentName(name)) > 0 {
			return fmt.Errorf("%q is not a target: write KIND/NAME, as in deployment/web, or helm/RELEASE", word)
		}
		if s.AllNamespaces && kind != Helm {
			return fmt.Errorf("%s cannot be looked for in all namespaces: name its namespace", word)
		}
	}
	if _, err := labels.Parse(s.Selector); err != nil {
		return fmt.Errorf("the selector %q is not valid: %w", s.Selector, err)
	}
	if s.Namespace == "" {
		return errors.New("no namespace is given")
	}
	return nil
}

// Scope returns the namespace to look in, which is empty for all of them.
func (s Set) Scope() string {
	if s.AllNamespaces {
		return ""
	}
	return s.Namespace
}

// IsEverything reports whether the set picks nothing in particular.
func (s Set) IsEverything() bool {
	return len(s.Names) == 0 && strings.TrimSpace(s.Selector) == "" && s.Files == nil
}

// String names the set in a report.
func (s Set) String() string {
	switch {
	case s.IsEverything() && s.AllNamespaces:
		return "all namespaces"
	case s.IsEverything():
		return "namespace " + s.Namespace
	}
	parts := slices.Clone(s.Names)
	if s.Selector != "" {
		parts = append(parts, s.Selector)
	}
	if s.Files != nil {
		parts = append(parts, s.Files.Source.Location)
	}
	const most = 3
	if len(parts) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(parts[:most], ", "), len(parts)-most)
	}
	return strings.Join(parts, ", ")
}
