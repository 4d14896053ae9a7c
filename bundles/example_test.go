package bundles_test

import (
	"context"
	"fmt"
	"log"

	"berth.dev/berth/bundles"
	"berth.dev/berth/bundles/bundle"
	"berth.dev/berth/bundles/manifest"
)

func Example_manifests() {
	objects, err := manifest.Load(context.Background(), []string{"../examples/manifests/web.yaml"}, nil)
	if err != nil {
		log.Fatal(err)
	}
	for _, obj := range objects {
		fmt.Println(obj.GetKind(), obj.GetName(), "in line", obj.Origin.Line)
	}
	// Output:
	// ConfigMap web in line 1
	// Deployment web in line 17
}

func ExampleLoad() {
	instance, err := bundles.Load(context.Background(), bundles.Request{
		Name: "web", Namespace: "prod", Source: bundles.Manifests{Paths: []string{"../examples/manifests/web.yaml"}},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(instance.Name, "has", len(instance.Objects), "objects from", instance.Source.Kind)
	// Output: web has 2 objects from manifests
}

func Example_bundle() {
	ctx := context.Background()
	loaded, err := bundle.Load(ctx, bundle.Options{
		Files: []string{"../examples/bundle/someapp.cue"},
		Env:   map[string]string{"SOMEAPP_CLAIM": "claim-123"},
	})
	if err != nil {
		log.Fatal(err)
	}
	// Only a runtime that queries the cluster needs a reader.
	instances, err := loaded.Build(ctx, loaded.Clusters()[0], nil, "1.34.0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(instances[0].Name, "has", len(instances[0].Objects), "objects")
	// Output: someapp has 9 objects
}
