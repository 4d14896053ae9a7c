package health

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestNestedDeliveries(t *testing.T) {
	const (
		wanted, previous = "2222222aaa", "1111111aaa"
		repository       = "{repoURL: 'https://git.example.com/shop.git', targetRevision: HEAD}"
		child, web       = "{group: argoproj.io, kind: Application, namespace: prod, name: child}", "{group: apps, kind: Deployment, namespace: prod, name: web}"
	)
	application := func(name, sources, revisions, members string) string {
		spec := "destination: {name: in-cluster}, sources: [" + sources + "]"
		return fmt.Sprintf("argoproj.io/v1alpha1 Application %s spec: {%s}, status: {health: {status: Healthy}, sync: {status: Synced, revisions: [%s], comparedTo: {%[2]s}}, resources: [%[4]s]}",
			name, spec, revisions, members)
	}
	root := application("root", repository, wanted, child)
	const chart = "{repoURL: 'https://charts.example.com', chart: db, targetRevision: 1.2.3}"
	for name, tt := range map[string]struct {
		objects []string
		want    string
	}{
		"applied":                 {[]string{root, application("child", repository, wanted, "")}, "ready"},
		"another source":          {[]string{root, application("child", chart, "1.2.3", "")}, "ready"},
		"values for a chart":      {[]string{root, application("child", chart+", "+repository, "1.2.3, "+previous, "")}, "pending RevisionNotApplied"},
		"values that are applied": {[]string{root, application("child", chart+", "+repository, "1.2.3, "+wanted, "")}, "ready"},
		"another spelling":        {[]string{root, application("child", "{repoURL: 'https://git.example.com/Shop/'}", previous, "")}, "pending RevisionNotApplied"},
		"unread member":           {[]string{root, application("child", repository, wanted, web)}, "unverified MembersNotRead"},
		"unread nested delivery":  {[]string{application("root", repository, wanted, "{group: kustomize.toolkit.fluxcd.io, kind: Kustomization, namespace: shop, name: apps}")}, "pending MembersNotRead"},
		"failed uninstall": {[]string{`helm.toolkit.fluxcd.io/v2 HelmRelease db status: {observedGeneration: 1, lastAttemptedRevision: 1.2.3+` + wanted + `,
			conditions: [{type: Ready, status: "False", reason: UninstallFailed, message: a hook failed}]}`}, "failed UninstallFailed"},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := &fixedCluster{forbidden: "Deployment"}
			if name == "unread nested delivery" {
				cluster.forbidden = "Kustomization"
			}
			for _, text := range tt.objects {
				cluster.objects = append(cluster.objects, parseObject(t, text))
			}
			s := Situation{Now: second(120), Progress: second(0), Grace: time.Minute, Cluster: cluster, Revision: &Revision{Wanted: wanted}}
			if got := describe(NewJudge().Assess(cluster.objects[0], s)); !strings.HasPrefix(got, tt.want) {
				t.Errorf("want %s, got %s", tt.want, got)
			}
		})
	}
}
