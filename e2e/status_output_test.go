package e2e

import (
	"fmt"
	"regexp"
	"testing"

	"golang.org/x/sync/errgroup"

	"berth.dev/berth/apply"
	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/e2e/apps"
	"berth.dev/berth/object"
)

const plainSettings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: b}}\n"

func TestStatusTellsWhatRunsAndWhoDeployedIt(t *testing.T) {
	e := setup(t)
	e.Write("deploy/apps.yaml", apps.Set{Count: 1}.YAML())
	e.Shell("berth apply shop -f deploy", "GITHUB_ACTOR=release-bot", "GITHUB_SHA=0123456789abcdef",
		"GITHUB_SERVER_URL=https://git.example", "GITHUB_REPOSITORY=acme/shop", "GITHUB_RUN_ID=42").Exits(0)
	e.Berth("status", "shop").Exits(0).NeverSays(`drift`)

	e.Patch("kubectl-edit", "configmap/app-0", `data: {LOG_LEVEL: debug}`)
	e.Berth("status", "shop").Exits(0).Says(
		`^drift +ConfigMap/app-0: changed by kubectl-edit$`, `^image +`+apps.Image+`$`, `^source +deploy$`,
		`^last run +revision 1 ready, \d{4}-.* UTC, by release-bot$`,
		`^commit +0123456789abcdef$`, `^job +https://git.example/acme/shop/actions/runs/42$`)
	e.Berth("history", "shop").Exits(0).Says(`^1 +ready .* release-bot +0123456789ab +deploy$`)

	e.Delete("service/app-0")
	e.Berth("list").Exits(0).Says(`^shop +failed +4/5 +1 +ready `)
}

func TestListCostsNoMoreForAHundredInstancesThanForTen(t *testing.T) {
	e := setup(t)
	cluster, err := apply.Connect(e.Cluster.Admin, apply.ConnectOptions{})
	if err != nil {
		t.Fatal(err)
	}
	const twoKinds = `{apiVersion: v1, kind: ConfigMap, metadata: {name: %[1]s}}
---
{apiVersion: v1, kind: Service, metadata: {name: %[1]s}, spec: {type: ExternalName, externalName: shop.example}}`
	deployed := 0
	listOf := func(instances int) int {
		var deploying errgroup.Group
		deploying.SetLimit(10)
		for ; deployed < instances; deployed++ {
			instance := object.Instance{Name: apps.Name(deployed), Namespace: []string{e.Namespace, e.Namespace + "-b"}[deployed%2], Bundle: e.Namespace}
			deploying.Go(func() (err error) {
				if instance.Objects, err = manifest.Parse(instance.Name, fmt.Appendf(nil, twoKinds, instance.Name)); err == nil {
					_, err = cluster.Apply(t.Context(), instance, apply.DefaultOptions())
				}
				return err
			})
		}
		if err := deploying.Wait(); err != nil {
			t.Fatal(err)
		}
		// The bundle keeps out the instances of other tests, which come and go.
		list := e.Berth("list", "-A", "--bundle", "$NS").Exits(0)
		if ready := len(regexp.MustCompile(`app-\d+ +ready +2/2`).FindAllString(list.Stdout, -1)); ready != instances {
			t.Fatalf("%d instances are ready, want %d, from %s", ready, instances, list)
		}
		// Discovery follows the kinds that other tests install, and a retry is no further request.
		distinct := map[string]bool{}
		for _, request := range e.Requests() {
			if request.Resource != "" {
				distinct[request.URI] = true
			}
		}
		return len(distinct)
	}
	ten, hundred := listOf(10), listOf(100)
	if t.Logf("%d requests for 10 instances, %d for 100", ten, hundred); ten == 0 || hundred > ten {
		t.Fail()
	}
}
