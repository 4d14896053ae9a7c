package foreign

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	"berth.dev/berth/object"
)

const (
	helmName      = "meta.helm.sh/release-name"
	helmNamespace = "meta.helm.sh/release-namespace"

	// maxHelmRelease bounds one revision, which is at most 1 MiB as stored.
	maxHelmRelease = 64 << 20
)

// HelmResourcePolicy is the annotation whose value "keep" stops Helm from pruning an object.
const HelmResourcePolicy = "helm.sh/resource-policy"

// HelmSelector selects the Secrets of every revision of a release, in the
// release's namespace. It fails for a name that no release can have.
func HelmSelector(release string) (labels.Selector, error) {
	return labels.ValidatedSelectorFromSet(labels.Set{"owner": "helm", "name": release})
}

// HelmRelease is Helm's record of a release.
type HelmRelease struct {
	Record

	// Revision, Status and Chart ("name-version") are the newest revision's.
	Revision int
	Status   string
	Chart    string
	// Members are those of the deployed revision and of every later attempt.
	// Where the manifest gave no namespace, they have the release's.
	Members []Member
	// Hooks are no members: they bear no marks, and Helm never prunes them.
	Hooks []Member
	// Deployed is the revision that runs, or else the newest attempt. It is nil after an uninstall.
	Deployed *object.HelmRelease
}

type helmRevision struct {
	Info struct {
		LastDeployed string `json:"last_deployed"`
	} `json:"info"`
	Chart struct {
		Metadata struct {
			Name    string `json:"name"`
			Version string `json:"version"`
		} `json:"metadata"`
	} `json:"chart"`
	Config   json.RawMessage   `json:"config"`
	Manifest string            `json:"manifest"`
	Hooks    []object.HelmHook `json:"hooks"`
}

// helmHolder is a revision as its labels describe it, not yet decoded.
type helmHolder struct {
	*unstructured.Unstructured

	number int
	status string
}

// ReadHelm reads the Secrets (or ConfigMaps) of one release, in any order. It
// decodes only the revisions whose objects may be live.
func ReadHelm(revisions []*unstructured.Unstructured) (*HelmRelease, error) {
	holders, err := sortHelm(revisions)
	if err != nil {
		return nil, err
	}
	newest := holders[0]
	release := &HelmRelease{Record: Record{App: helmApp(newest.Unstructured)}, Revision: newest.number, Status: newest.status}
	if run, pending := strings.CutPrefix(newest.status, "pending-"); pending {
		release.Unfinished = run
	} else if newest.status == "uninstalling" {
		release.Unfinished = "uninstall"
	}
	for _, holder := range holders {
		release.Storage = append(release.Storage, object.RefOf(holder.Unstructured))
	}
	for _, holder := range liveHelm(holders) {
		if err := release.add(holder); err != nil {
			return nil, unreadable(Helm, holder.Unstructured, err)
		}
	}
	release.Members, release.Hooks = distinct(release.Members), distinct(release.Hooks)
	return release, nil
}

func helmApp(holder *unstructured.Unstructured) App {
	return App{Tool: Helm, Name: holder.GetLabels()["name"], Namespace: holder.GetNamespace()}
}

// sortHelm puts the newest revision first.
func sortHelm(revisions []*unstructured.Unstructured) ([]helmHolder, error) {
	if len(revisions) == 0 {
		return nil, errors.New("the Helm release has no revision")
	}
	var holders []helmHolder
	for _, revision := range revisions {
		marks := revision.GetLabels()
		number, err := strconv.Atoi(marks["version"])
		if err != nil || helmApp(revision) != helmApp(revisions[0]) {
			return nil, unreadable(Helm, revision, fmt.Errorf("its labels name no revision of %s", helmApp(revisions[0])))
		}
		holders = append(holders, helmHolder{Unstructured: revision, number: number, status: marks["status"]})
	}
	slices.SortFunc(holders, func(a, b helmHolder) int { return cmp.Compare(b.number, a.number) })
	return holders, nil
}

// liveHelm returns the revisions since the newest deployed one, and none from
// before an uninstall. A failed rollback can leave none deployed; then the one
// that it superseded stands in.
func liveHelm(holders []helmHolder) []helmHolder {
	newest := func(status string) int {
		return slices.IndexFunc(holders, func(h helmHolder) bool { return h.status == status })
	}
	if i := newest("uninstalled"); i >= 0 {
		holders = holders[:i]
	}
	for _, status := range []string{"deployed", "superseded"} {
		if i := newest(status); i >= 0 {
			return holders[:i+1]
		}
	}
	return holders
}

func (r *HelmRelease) add(holder helmHolder) error {
	data, err := dataOf(holder.Unstructured, "release")
	if err != nil {
		return err
	}
	revision, err := decodeHelm(data)
	if err != nil {
		return err
	}
	if holder.number == r.Revision {
		r.Chart = revision.Chart.Metadata.Name + "-" + revision.Chart.Metadata.Version
		r.Time, _ = time.Parse(time.RFC3339, revision.Info.LastDeployed)
	}
	if r.Deployed == nil || holder.status == "deployed" || holder.status == "superseded" {
		r.Deployed = &object.HelmRelease{Revision: holder.number, Values: string(revision.Config), Manifest: revision.Manifest, Hooks: revision.Hooks}
	}
	if r.Members, err = appendManifest(r.Members, revision.Manifest, r.App.Namespace); err != nil {
		return err
	}
	for _, hook := range revision.Hooks {
		if r.Hooks, err = appendManifest(r.Hooks, hook.Manifest, r.App.Namespace); err != nil {
			return err
		}
	}
	return nil
}

// decodeHelm reads base64 of JSON, which all but the oldest releases gzip.
func decodeHelm(encoded []byte) (*helmRevision, error) {
	data, err := base64.StdEncoding.AppendDecode(nil, encoded)
	if err != nil {
		return nil, err
	}
	if bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		unzipped, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		if data, err = io.ReadAll(io.LimitReader(unzipped, maxHelmRelease+1)); err != nil {
			return nil, err
		}
	}
	if len(data) > maxHelmRelease {
		return nil, fmt.Errorf("it unpacks to more than %d MiB", maxHelmRelease>>20)
	}
	var revision helmRevision
	return &revision, json.Unmarshal(data, &revision)
}

// manifestHeader is as much of a document as names it.
type manifestHeader struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name      string `json:"name"`
		Namespace string `json:"namespace"`
	} `json:"metadata"`
	Items json.RawMessage `json:"items"`
}

func appendManifest(members []Member, manifest, namespace string) ([]Member, error) {
	decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifest))
	for number := 1; ; number++ {
		var document manifestHeader
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return members, nil
		}
		headers := []manifestHeader{document}
		if err == nil && strings.HasSuffix(document.Kind, "List") && len(document.Items) > 0 {
			headers = nil
			err = json.Unmarshal(document.Items, &headers)
		}
		if err != nil {
			// The parser's message may quote a Secret's value.
			return nil, fmt.Errorf("document %d of its manifest is not a Kubernetes object", number)
		}
		for _, header := range headers {
			// The items of a typed list may leave their type out.
			kind := schema.FromAPIVersionAndKind(cmp.Or(header.APIVersion, document.APIVersion),
				cmp.Or(header.Kind, strings.TrimSuffix(document.Kind, "List")))
			ref := object.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: cmp.Or(header.Metadata.Namespace, namespace), Name: header.Metadata.Name}
			if ref.Kind != "" && ref.Name != "" {
				members = append(members, Member{Ref: ref, Version: kind.Version})
			}
		}
	}
}
