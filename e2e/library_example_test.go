package e2e

import (
	"context"
	"fmt"
	"log"

	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"berth.dev/berth/apply"
	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/inventory"
	"berth.dev/berth/object"
)

// Deploy an instance with package apply, read its record with package
// inventory, and delete it.
func Example_deploy() {
	ctx := context.Background()
	config, err := clientcmd.BuildConfigFromFlags("", suite.Kubeconfig())
	if err != nil {
		log.Panic(err)
	}
	cluster, err := apply.Connect(config, apply.ConnectOptions{})
	if err != nil {
		log.Panic(err)
	}
	objects, err := manifest.Parse("settings.yaml", []byte("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"))
	if err != nil {
		log.Panic(err)
	}

	opts := apply.DefaultOptions()
	opts.Actor.Name = "my-operator"
	result, err := cluster.Apply(ctx, object.Instance{Name: "shop", Namespace: "library-example", Objects: objects}, opts)
	if err != nil {
		log.Panic(err)
	}
	// A gate that does not pass is no error: look at the state.
	fmt.Println(result.State, result.Objects[0].Name, result.Objects[0].Action)

	record, err := inventory.NewStore(corev1client.NewForConfigOrDie(config)).Get(ctx, "library-example", "shop")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("revision", record.Latest().Number, "by", record.Latest().Actor.Name)

	if result, err = cluster.Delete(ctx, "library-example", "shop", opts); err != nil {
		log.Panic(err)
	}
	fmt.Println(result.Objects[0].Name, result.Objects[0].Action)
	// Output:
	// ready settings created
	// revision 1 by my-operator
	// settings pruned
}
