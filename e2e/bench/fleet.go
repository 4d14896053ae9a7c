package main

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"berth.dev/berth/e2e/apps"
)

// fleet compares one cluster with 20 in parallel. Each has a connection and a namespace
// of its own on the one server, whose own time therefore counts 20 times.
func (m *solo) fleet(ctx context.Context) {
	const clusters = 20
	set := apps.Set{Count: 2, NoPods: true}
	m.write("apps.yaml", set.YAML())
	set.FirstImage = changedImage
	m.write("changed.yaml", set.YAML())
	for _, name := range []string{"apps", "changed"} {
		m.write(name+".cue", fmt.Sprintf(`_cluster: string @timoni(runtime:string:TIMONI_CLUSTER_NAME)
bundle: {apiVersion: "v1alpha1", name: "b", instances: a: {namespace: "%s-\(_cluster)", manifests: ["%s.yaml"]}}`, m.user.Namespace, name))
	}
	kubeconfig, err := clientcmd.LoadFromFile(filepath.Join(m.dir, "kubeconfig"))
	if m.must(err); err != nil {
		return
	}
	var declared strings.Builder
	for i := range clusters {
		name := fmt.Sprint("c", i)
		kubeconfig.Contexts[name] = kubeconfig.Contexts[kubeconfig.CurrentContext]
		fmt.Fprintf(&declared, "%s: {group: \"all\", kubeContext: %[1]q}, ", name)
		m.must(m.createNamespace(ctx, m.user.Namespace+"-"+name))
	}
	m.must(clientcmd.WriteToFile(*kubeconfig, filepath.Join(m.dir, "kubeconfig")))
	m.write("fleet.cue", `runtime: {apiVersion: "v1alpha1", name: "fleet", clusters: {`+declared.String()+`}}`)
	time.Sleep(2 * time.Second)
	for _, flags := range []string{"--runtime-cluster c0", fmt.Sprint("--parallel ", clusters)} {
		apply := "bundle apply -r fleet.cue " + flags
		m.run(ctx, apply+" -f apps.cue", 0)
		m.show(ctx, "one change: ", apply+" -f changed.cue", apply+" -f apps.cue")
		m.show(ctx, "unchanged: ", apply+" -f apps.cue")
	}
}
