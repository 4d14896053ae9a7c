package e2e

import (
	"path/filepath"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"berth.dev/berth/apply"
	"berth.dev/berth/apply/fleet"
	"berth.dev/berth/bundles/bundle"
)

func TestLibraryRunsABundleOnSeveralClusters(t *testing.T) {
	e := setup(t)
	writeTwoClusters(t, e, oneConfigMap, noFaults)
	loaded, err := bundle.Load(t.Context(), bundle.Options{
		Files: []string{filepath.Join(e.Dir, "bundle.cue")}, RuntimeFiles: []string{filepath.Join(e.Dir, "fleet.cue")},
	})
	if err != nil {
		t.Fatal(err)
	}
	clusters, err := fleet.New(loaded, "", func(kubeContext string) (conn fleet.Connection, err error) {
		config, err := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(
			&clientcmd.ClientConfigLoadingRules{ExplicitPath: e.Kubeconfig}, &clientcmd.ConfigOverrides{CurrentContext: kubeContext}).ClientConfig()
		if err == nil {
			conn.Cluster, err = apply.Connect(config, apply.ConnectOptions{})
		}
		return conn, err
	})
	if err != nil {
		t.Fatal(err)
	}
	opts, inEvents := apply.DefaultOptions(), map[string]bool{}
	opts.OnEvent = func(event apply.Event) { inEvents[event.Cluster] = true }
	expectBoth := func(results []*apply.Result, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, result := range results {
			got = append(got, result.Cluster+" "+result.Namespace+" "+string(result.State))
		}
		expectEqual(t, "results", got, []string{"staging " + e.Namespace + "-staging ready", "production " + e.Namespace + "-production ready"})
		expectEqual(t, "clusters in events", inEvents, map[string]bool{"staging": true, "production": true})
		clear(inEvents)
	}
	expectBoth(clusters.Apply(t.Context(), nil, opts))
	expectBoth(clusters.Status(t.Context(), fleet.Selector{}, opts))

	// Both contexts reach one server, where the name alone is ambiguous.
	e.Requests()
	if results, err := clusters.Delete(t.Context(), fleet.Selector{Name: e.Namespace}, opts); err == nil || len(results) > 0 {
		t.Errorf("got %v, %v", results, err)
	}
	expectNoWrite(t, e)
	expectBoth(clusters.Delete(t.Context(), fleet.Selector{}, opts))
}
