package object

import "context"

// Instance is a named set of objects, built and ready to deploy.
type Instance struct {
	Name      string
	Namespace string
	// Bundle names the bundle that the instance belongs to, if any.
	Bundle string
	// DependsOn names the instances of the same bundle that must pass first.
	DependsOn []string
	Source    Source
	// Values is the CUE text of a module's merged values, or the JSON text of
	// those that the user gave a chart, secrets included.
	Values string
	// ChartState is what a chart's next render needs to give the same objects.
	// It is opaque JSON that holds secrets, and each revision stores it.
	ChartState []byte
	// ChartCRDs names the CRDs among Objects that come from a chart's crds
	// directory. They may be shared with other instances, and are protected like any CRD.
	ChartCRDs []string
	// Notes is a chart's rendered NOTES.txt, secrets included.
	Notes string
	// Warnings are sentences about the input, for the report.
	Warnings []string
	// Follows is the [Previous.Token] of what the instance was built on, if it was.
	// Should another run change that, the instance is rebuilt or else refused.
	Follows string
	// Rebuild, if set, builds the instance again for the cluster as it is then.
	Rebuild func(context.Context) (Instance, error) `json:"-"`
	// HealthRules are the user's own rules, kept so that a later status
	// judges as the apply did.
	HealthRules []HealthRules
	// Secrets are values that no output may show, beyond those of the Secrets
	// among Objects: runtime values that were read from Secrets, for one.
	Secrets []string
	// Credentials are those of the Values whose names look like a credential's.
	// They count as Secrets unless they name an object.
	Credentials []string
	Objects     []Object
}

// SourceKind is the sort of input that an instance was built from.
type SourceKind string

// The sorts of input.
const (
	Manifests     SourceKind = "manifests"
	Kustomization SourceKind = "kustomization"
	Module        SourceKind = "module"
	Chart         SourceKind = "chart"
)

// Source says where an instance came from.
type Source struct {
	Kind SourceKind `json:"kind"`
	// Location is the path or URL as given, without credentials.
	Location string `json:"location"`
	// Module or Chart is the name of a module or chart. Version and Digest are
	// set for those only.
	Module  string `json:"module,omitempty"`
	Chart   string `json:"chart,omitempty"`
	Version string `json:"version,omitempty"`
	Digest  string `json:"digest,omitempty"`
}

// HealthRules is self-contained CUE text with a top-level field healthChecks,
// a struct of checks in timoni's format. It may import the standard library only.
type HealthRules struct {
	// File names the text in error messages.
	File string `json:"file"`
	CUE  string `json:"cue"`
}
