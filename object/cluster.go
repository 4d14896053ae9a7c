package object

import "context"

// Cluster is what a source can learn of the cluster that an instance is built
// for. It is safe for concurrent use.
type Cluster interface {
	// Capabilities returns the server's gitVersion, and each served "apps/v1" and "apps/v1/Deployment".
	Capabilities(ctx context.Context) (version string, apis []string, err error)
	// Lookup returns an object, or without a name a list with its "items". It
	// returns nil if there is no such object or the kind is not served.
	Lookup(ctx context.Context, apiVersion, kind, namespace, name string) (map[string]any, error)
	// Previous returns what runs under an instance's name. Of other tools it
	// looks for the one that deploys the given kind of source.
	Previous(ctx context.Context, namespace, name string, kind SourceKind) (Previous, error)
}

// Previous is what runs under an instance's name, if anything does.
type Previous struct {
	// Token is for [Instance.Follows].
	Token string
	// Revision is the number of the instance's latest revision, or 0.
	Revision int
	// Installed says that the next run is an upgrade.
	Installed bool
	// Input is that of the latest revision which has stored one. Without any, it
	// holds the source and values of Helm's release or timoni's instance, or nothing.
	Input Instance
	// Undone holds the [Instance.ChartState] of the revisions that were rolled back
	// since the input last changed, newest first.
	Undone [][]byte
	// Helm is the release of that name, if a chart is to take it over.
	Helm *HelmRelease
}

// HelmRelease is what Helm stores of a release's deployed revision.
type HelmRelease struct {
	Revision int
	// Values is the JSON text of the values that the user gave.
	Values string
	// Manifest is the text of the release's objects.
	Manifest string
	Hooks    []HelmHook
}

// HelmHook is a hook as Helm stores it.
type HelmHook struct {
	Path     string `json:"path"`
	Manifest string `json:"manifest"`
}
