package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"berth.dev/berth/e2e/apps"
)

// verify refuses a time from a tool that returned before its work was done.
func (b *bench) verify(ctx context.Context, operation string, set apps.Set) error {
	list, err := b.cluster.Client.AppsV1().Deployments(b.user.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	if operation == opDelete {
		set.Count = 0
	}
	if len(list.Items) != set.Count {
		return fmt.Errorf("%d Deployments are live, not %d", len(list.Items), set.Count)
	}
	for _, d := range list.Items {
		image := apps.Image
		if d.Name == apps.Name(0) {
			image = cmp.Or(set.FirstImage, image)
		}
		if !rolledOut(d, image) {
			return fmt.Errorf("the tool returned before Deployment %s ran %s: %+v", d.Name, image, d.Status)
		}
	}
	return nil
}

func rolledOut(d appsv1.Deployment, image string) bool {
	want := *d.Spec.Replicas
	return d.Spec.Template.Spec.Containers[0].Image == image && d.Status.ObservedGeneration == d.Generation &&
		d.Status.UpdatedReplicas == want && d.Status.AvailableReplicas >= want
}

// settle waits for old pods to go, so that no operation pays for the last one's.
func (b *bench) settle(ctx context.Context, operation string, set apps.Set) error {
	pods := set.Count
	if operation == opDelete || set.NoPods {
		pods = 0
	}
	client, namespace := b.cluster.Client, b.user.Namespace
	return wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, 10*time.Minute, false, func(ctx context.Context) (bool, error) {
		live, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
		if err != nil || len(live.Items) != pods || operation != opDelete {
			return err == nil && len(live.Items) == pods, err
		}
		owners, err := client.AppsV1().ReplicaSets(namespace).List(ctx, metav1.ListOptions{Limit: 1})
		return err == nil && len(owners.Items) == 0, err
	})
}
