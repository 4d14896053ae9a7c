package apply_test

import (
	"fmt"
	"log"

	"berth.dev/berth/apply"
	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/object"
)

func ExampleCheck() {
	objects, err := manifest.Parse("shop.yaml", []byte(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}`))
	if err != nil {
		log.Fatal(err)
	}
	checked, err := apply.Check(object.Instance{Name: "shop", Namespace: "prod", Objects: objects})
	fmt.Println(len(checked), err)
	// Output: 1 <nil>
}

func ExampleJudge() {
	objects, err := manifest.Parse("live.yaml", []byte(`
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
status:
  conditions: [{type: Failed, status: "True", reason: BackoffLimitExceeded}]
`))
	if err != nil {
		log.Fatal(err)
	}
	result, err := apply.Judge(objects, nil, apply.DefaultOptions())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.State, result.Objects[0].Name, result.Objects[0].Reason)
	// Output: failed migrate BackoffLimitExceeded
}
