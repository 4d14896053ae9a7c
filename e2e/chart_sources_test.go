package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"berth.dev/berth/e2e/rig"
)

var chartVersions = []string{"1.0.0", "1.2.0", "2.0.0"}

// chartArchive returns a chart whose ConfigMap holds its version.
func chartArchive(t *testing.T, version string) []byte {
	t.Helper()
	var data bytes.Buffer
	zipped := gzip.NewWriter(&data)
	archive := tar.NewWriter(zipped)
	if err := errors.Join(archive.AddFS(fstest.MapFS{
		"shop/Chart.yaml":         {Data: []byte("{apiVersion: v2, name: shop, version: " + version + "}")},
		"shop/templates/all.yaml": {Data: []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: '{{ .Release.Name }}'}, data: {version: '{{ .Chart.Version }}'}}")},
	}), archive.Close(), zipped.Close()); err != nil {
		t.Fatal(err)
	}
	return data.Bytes()
}

// pushChart returns the digest of the manifest.
func pushChart(t *testing.T, repository, version string, options ...crane.Option) string {
	t.Helper()
	image, err := mutate.AppendLayers(mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), "application/vnd.cncf.helm.config.v1+json"),
		static.NewLayer(chartArchive(t, version), "application/vnd.cncf.helm.chart.content.v1.tar+gzip"))
	if err != nil {
		t.Fatal(err)
	}
	digest, err := image.Digest()
	if err := errors.Join(err, crane.Push(image, repository+":"+version, options...)); err != nil {
		t.Fatal(err)
	}
	return digest.String()
}

func startChartRepository(t *testing.T, e *rig.Env) *httptest.Server {
	t.Helper()
	var index strings.Builder
	index.WriteString("apiVersion: v1\nentries:\n  shop:\n")
	for _, version := range chartVersions {
		e.Write("served/shop-"+version+".tgz", string(chartArchive(t, version)))
		fmt.Fprintf(&index, "  - {version: %s, urls: [shop-%[1]s.tgz]}\n", version)
	}
	files := http.FileServer(http.Dir(filepath.Dir(e.Write("served/index.yaml", index.String()))))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the repository was sent credentials that are not its own")
		}
		files.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server
}

func startChartRegistry(t *testing.T) (server *httptest.Server, url string, digests map[string]string) {
	t.Helper()
	server, digests = httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0)))), map[string]string{}
	t.Cleanup(server.Close)
	repository := server.Listener.Addr().String() + "/charts/shop"
	for _, version := range chartVersions {
		digests[version] = pushChart(t, repository, version)
	}
	return server, "oci://" + repository, digests
}

func TestChartSources(t *testing.T) {
	e := setup(t)
	repository := startChartRepository(t, e)
	server, url, digests := startChartRegistry(t)
	e.Vars = append(e.Vars, "HELM_REPOSITORY_CONFIG="+e.Write("repositories.yaml", "repositories: [{name: mine, url: '"+repository.URL+"'}]"))
	for _, c := range []struct {
		want string
		args []string
	}{
		{"1.0.0", []string{"served/shop-1.0.0.tgz"}},
		{"2.0.0", []string{"shop", "--repo", repository.URL}},
		{"1.2.0", []string{"mine/shop", "-v", "^1"}},
		{"2.0.0", []string{url}},
		{"1.0.0", []string{url, "-v", "1.0.0"}},
		{"1.2.0", []string{url, "-v", "^1"}},
		{"2.0.0", []string{url + ":2.0.0"}},
		{"1.0.0", []string{url, "-d", digests["1.0.0"]}},
	} {
		e.Berth(append([]string{"apply", "shop"}, c.args...)...).Exits(0)
		wantChartField(t, e, "configmap/shop", ".data.version", c.want)
	}
	e.Berth("inspect", "module", "shop").Exits(0).Says(url, digests["1.0.0"])
	e.Berth("build", "shop", url, "-v", "^3").Exits(1).Says("the highest is 2.0.0")
	e.Berth("build", "shop", "other/shop").Exits(1).Says("no file or directory")
	e.Berth("build", "shop", "shop", "--repo", repository.URL, "--verify", "cosign", "--cosign-key", "team.pub").Exits(2).Says("--verify is for oci://")
	server.Close()
	e.Berth("build", "shop", url, "-v", "1.0.0", "-d", digests["1.0.0"]).Exits(0).Says("version: 1.0.0")
}

func TestChartsInABundle(t *testing.T) {
	e := setup(t)
	repository := startChartRepository(t, e)
	_, url, _ := startChartRegistry(t)
	e.Write("widget.yaml", chartCRD("color"))
	writeChart(e, "chart", `{{ if not (.Capabilities.APIVersions.Has "$NS.example/v1/Widget") }}{{ fail "install the CRD first" }}{{ end }}
apiVersion: $NS.example/v1
kind: Widget
metadata: {name: mine}
color: {{ .Values.color }} {{ dig "data" "version" "none" (lookup "v1" "ConfigMap" .Release.Namespace "pulled") }}
---
{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: {{ randAlpha 20 }} }}
`)
	e.Write("chart/crds/widget.yaml", chartCRD("color"))
	e.Write("chart/values.schema.json", `{"properties": {"color": {"enum": ["red", "blue"]}}}`)
	e.Write("bundle.cue", `bundle: {apiVersion: "v1alpha1", name: "all", instances: {
	[_]: namespace: "$NS"
	crds: manifests: ["widget.yaml"]
	listed: chart: {url: "`+repository.URL+`", name: "shop", version: "^1"}
	pulled: chart: url: "`+url+`"
	local: {
		chart: url: "file://chart"
		values: color: string @timoni(runtime:string:COLOR)
	}
}}`)
	apply := func(color string, flags ...string) rig.Result {
		e.Vars = append(e.Vars, "COLOR="+color)
		return e.Berth(append([]string{"bundle", "apply", "-f", "bundle.cue", "--runtime-from-env", "--creds", "me:for-the-registry"}, flags...)...)
	}
	apply("green").Exits(1).Says(`bundle.cue:8: instance local: color`)
	apply("red", "--verify", "cosign", "--cosign-key", "team.pub").Exits(1).Says("instance listed: .*no signatures to verify", "instance pulled: .*not verified")
	apply("red").Exits(0)
	wantChartField(t, e, "configmap/listed", ".data.version", "1.2.0")
	wantChartField(t, e, "widgets.$NS.example/mine", ".color", "red 2.0.0")
	e.Requests()
	apply("red").Exits(0)
	if writes := e.Requests().Writes(); len(writes) > 0 {
		t.Errorf("the same bundle wrote:\n%s", writes)
	}

	e.Shell("rm -r chart/crds").Exits(0)
	e.Berth("bundle", "build", "-f", "bundle.cue", "--runtime-from-env").Exits(0).Says("color: red none")
	e.Berth("bundle", "delete", "all", "--include-protected").Exits(0)
}

func TestChartInABundleKeepsToTheReviewedPlan(t *testing.T) {
	e := setup(t)
	e.Write("first.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: first}}")
	writeChart(e, "chart", drawingTemplates+"---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: client}, data: {header: {{ .Values.apiToken }} }}")
	e.Write("bundle.cue", `bundle: {apiVersion: "v1alpha1", name: "all", instances: {
	first: {namespace: "$NS", manifests: ["first.yaml"]}
	shop: {namespace: "$NS", chart: url: "file://chart", values: apiToken: "a-token-of-mine"}
}}`)
	var reviewed struct{ Plan string }
	e.Berth("bundle", "diff", "-f", "bundle.cue", "-o", "json").Exits(0).NeverSays("a-token-of-mine").Decode(&reviewed)
	e.Berth("bundle", "apply", "-f", "bundle.cue", "--expect-plan", reviewed.Plan).Exits(0)
	e.Berth("bundle", "diff", "-f", "bundle.cue", "--exit-code").Exits(0)
}
