package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/yaml"

	"berth.dev/berth/e2e/apps"
)

// floor times the server alone: the same requests from a client that does
// nothing else, as an administrator and with no latency.
func (m *solo) floor(ctx context.Context) {
	// The first round warms the server up.
	for round, count := range []int{2, 2, 20, 200} {
		set := apps.Set{Count: count}
		m.must(m.enterNewNamespace(ctx))
		var objs []*unstructured.Unstructured
		for _, document := range strings.Split(set.YAML(), "---\n")[1:] {
			obj := &unstructured.Unstructured{}
			m.must(yaml.Unmarshal([]byte(document), obj))
			objs = append(objs, obj)
		}
		if m.err != nil {
			return
		}
		timed := func(do func(dynamic.ResourceInterface, *unstructured.Unstructured) error) float64 {
			began := time.Now()
			m.must(concurrently(len(objs), func(i int) error {
				kind := objs[i].GroupVersionKind()
				return do(m.cluster.Dynamic.Resource(kind.GroupVersion().WithResource(strings.ToLower(kind.Kind)+"s")).Namespace(m.user.Namespace), objs[i])
			}))
			return time.Since(began).Seconds()
		}
		apply := func(dryRun ...string) float64 {
			return timed(func(client dynamic.ResourceInterface, obj *unstructured.Unstructured) error {
				_, err := client.Apply(ctx, obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "floor", DryRun: dryRun})
				return err
			})
		}
		dry, write, written := apply(metav1.DryRunAll), apply(), time.Now()
		m.must(m.awaitAvailable(ctx, count))
		ready := time.Since(written).Seconds()
		remove := timed(func(client dynamic.ResourceInterface, obj *unstructured.Unstructured) error {
			return client.Delete(ctx, obj.GetName(), metav1.DeleteOptions{})
		})
		if round > 0 {
			fmt.Printf("| %d objects | dry run %.2f s, write %.2f s, until ready %.2f s more, delete %.2f s |\n", len(objs), dry, write, ready, remove)
		}
		m.must(m.settle(ctx, opDelete, set))
	}
}

func (m *solo) awaitAvailable(ctx context.Context, count int) error {
	watch, err := m.cluster.Client.AppsV1().Deployments(m.user.Namespace).Watch(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	defer watch.Stop()
	available := map[string]bool{}
	for event := range watch.ResultChan() {
		if deployment, ok := event.Object.(*appsv1.Deployment); ok && deployment.Status.AvailableReplicas > 0 {
			if available[deployment.Name] = true; len(available) == count {
				return nil
			}
		}
	}
	return fmt.Errorf("the watch ended with %d of %d Deployments available", len(available), count)
}
