//go:build peers

package e2e

import (
	"os"
	"testing"
)

func TestPeerHelmReleaseIsSucceededByItsChart(t *testing.T) {
	e := setup(t)
	const extra = "---\n{{ if .Values.extra }}{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}{{ end }}\n"
	writeChart(e, "chart", drawingTemplates+extra)
	peer(t, e, "helm", "install", "shop", "./chart", "--set", "color=red,extra=true", "-n", e.Namespace)
	password, pod := drawnPassword(t, e), e.AwaitPod("app=web")

	e.Berth("apply", "shop", "chart", "--reuse-values").Exits(1).Says("belongs to Helm release")
	e.Berth("apply", "shop", "chart", "--overwrite-ownership", "--reuse-values", "--set", "extra=false,color=blue").Exits(0)
	if e.Exists("configmap/extra") || e.Exists("secret/sh.helm.release.v1.shop.v1") {
		t.Error("want the object that left the chart pruned, and Helm's record gone")
	}
	e.Berth("diff", "shop", "chart", "--reuse-values", "--exit-code").Exits(0)
	e.Berth("rollback", "shop").Exits(0)
	e.Berth("apply", "shop", "chart", "--reuse-values").Exits(0)
	wantChartField(t, e, "configmap/settings", ".data.color", "red")
	if drawnPassword(t, e) != password || !e.Exists(pod) || !e.Exists("configmap/extra") {
		t.Error("want the release's password, pod and objects")
	}
}

func TestPeerHelmRendersForKustomize(t *testing.T) {
	e := setup(t)
	writeChart(e, "app/charts/shop", drawingTemplates)
	e.Write("app/charts/shop/values.yaml", "size: small")
	e.Write("app/kustomization.yaml", "helmCharts: [{name: shop, valuesInline: {color: red}}]")
	e.Vars = append(e.Vars, "PATH="+os.Getenv("PATH"))
	e.Berth("build", "shop", "-k", "app").Exits(1).Says("--enable-helm")
	e.Berth("build", "shop", "-k", "app", "--enable-helm").Exits(0).Says("color: red")
}

func TestPeerTimonisValuesAreReused(t *testing.T) {
	e := setup(t)
	copyExamples(t, e)
	e.Write("values.cue", "values: replicas: 3")
	peer(t, e, "timoni", "apply", "blog", "./examples/module", "-f", "values.cue", "--wait=false", "-n", e.Namespace)
	e.Berth("apply", "blog", "examples/module", "--reuse-values", "--set", "image=nginx:other", "--wait=false").Exits(0)
	wantChartField(t, e, "deployment/blog", ".spec.replicas", "3")
}
