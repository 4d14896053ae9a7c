package health_test

import (
	"fmt"
	"log"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/health"
)

func ExampleJudge_Judge() {
	var widget unstructured.Unstructured
	err := widget.UnmarshalJSON([]byte(`{
		"apiVersion": "shop.example/v1", "kind": "Widget", "metadata": {"name": "blue"},
		"status": {"conditions": [{"type": "Ready", "status": "False", "reason": "Provisioning"}]}
	}`))
	if err != nil {
		log.Fatal(err)
	}
	verdict := health.NewJudge().Judge(&widget)
	fmt.Println(verdict.State, verdict.Reason, verdict.State.Passes())
	// Output: pending Provisioning false
}
