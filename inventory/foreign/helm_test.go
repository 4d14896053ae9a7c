package foreign

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestReadHelm(t *testing.T) {
	selector, err := HelmSelector("shop")
	must(t, err)
	got, err := ReadHelm(selected(selector, load(t, "helm", "")))
	must(t, err)
	equal(t, names(got.Members), []string{
		"ClusterRole/helm/helm:reader",
		"ConfigMap/helm/settings-2", "ConfigMap/helm/settings-3", "ConfigMap/helm/settings-4",
		"Deployment/helm/web", "Pod/helm/stuck", "Service/helm/web",
	})
	equal(t, names(got.Hooks), []string{"ConfigMap/helm/migrate"})
	equal(t, []string{got.Status, got.Unfinished, got.Chart}, []string{"pending-upgrade", "upgrade", "shop-0.1.0"})
	equal(t, []int{got.Revision, len(got.Storage), got.Time.Year()}, []int{4, 4, 2027})
	equal(t, got.App.Owns(load(t, "helm", "Deployment")[0]), true)

	_, err = HelmSelector("shop,name!=x")
	wantError(t, err, "Invalid value")
}

func TestHelmRevisionsThatMayBeLive(t *testing.T) {
	for statuses, want := range map[string]string{
		"superseded superseded superseded deployed":     "4",
		"deployed failed superseded failed":             "1234",
		"superseded superseded failed failed":           "234",
		"failed failed failed failed":                   "1234",
		"superseded deployed superseded uninstalled":    "",
		"superseded uninstalled failed pending-install": "34",
	} {
		secrets := load(t, "helm", "Secret")
		for i, status := range strings.Fields(statuses) {
			// Revisions 8 to 11 would sort wrongly as text.
			secrets[i].SetLabels(map[string]string{"name": "shop", "status": status, "version": strconv.Itoa(8 + i)})
		}
		release, err := ReadHelm(secrets)
		must(t, err)
		var got strings.Builder
		for _, member := range release.Members {
			if revision, ok := strings.CutPrefix(member.Name, "settings-"); ok {
				got.WriteString(revision)
			}
		}
		if got.String() != want {
			t.Errorf("%s: got revisions %q, want %q", statuses, &got, want)
		}
	}
}

func TestHelmManifestShapes(t *testing.T) {
	got, err := appendManifest(nil, `---
# Source: empty.yaml
---
{apiVersion: v1, kind: List, items: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: a, namespace: other}}]}
---
{apiVersion: v1, kind: ConfigMapList, items: [{metadata: {name: b}}]}
---
{apiVersion: example.com/v1, kind: AllowList, metadata: {name: c}}
---
{apiVersion: batch/v1, kind: Job, metadata: {generateName: d-}}
`, "web")
	must(t, err)
	equal(t, names(got), []string{"Deployment/other/a", "ConfigMap/web/b", "AllowList/web/c"})
}

func TestReadHelmRefuses(t *testing.T) {
	var bomb bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&bomb, gzip.BestSpeed)
	_, _ = zipped.Write(make([]byte, maxHelmRelease+1))
	must(t, zipped.Close())
	secret := load(t, "helm", "Secret")[1]
	for release, want := range map[string]string{
		bomb.String():                    "more than 64 MiB",
		bomb.String()[:100]:              "unexpected EOF",
		`{"manifest": "a: [hunter2"}`:    "document 1 of its manifest",
		`{"manifest": "? [hunter2]: 1"}`: "document 1 of its manifest",
	} {
		_, err := ReadHelm([]*unstructured.Unstructured{withData(secret, "release", base64.StdEncoding.EncodeToString([]byte(release)))})
		wantError(t, err, want)
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error quotes the manifest: %v", err)
		}
	}

	other := secret.DeepCopy()
	other.SetNamespace("other")
	_, err := ReadHelm(slices.Concat(load(t, "helm", "Secret"), []*unstructured.Unstructured{other}))
	wantError(t, err, "name no revision")
	_, err = ReadHelm(nil)
	wantError(t, err, "no revision")
}

func FuzzHelmManifest(f *testing.F) {
	f.Add("---\napiVersion: v1\nkind: List\nitems: [{kind: Pod, metadata: {name: a}}]\n---\nkind: Pod\nmetadata: {name: b}\n")
	f.Fuzz(func(t *testing.T, manifest string) {
		members, _ := appendManifest(nil, manifest, "web")
		wantNamed(t, members)
	})
}
