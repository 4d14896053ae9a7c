package health

import "testing"

func TestNothingFailsWhileItIsHealing(t *testing.T) {
	const (
		notFound = `state: {waiting: {reason: CreateContainerConfigError, message: 'secret "db" not found'}}`
		external = "external-secrets.io/v1 ExternalSecret e spec: {target: {name: db}}"
		rejected = webSet + ", status: {conditions: [{type: ReplicaFailure, status: 'True', reason: FailedCreate, message: 'exceeded quota: q'}]}"
		old      = "v1 Pod old metadata: {deletionTimestamp: @100}"
	)
	runScenarios(t, []scenario{
		{name: "nothing creates the Secret", objects: webWith(notFound), now: 99, want: []string{"failed"}},
		{name: "an ExternalSecret does", objects: webWith(notFound, external), now: 99, want: []string{"pending", "ExternalSecret/e is about to create it"}},
		{name: "and has failed", objects: webWith(notFound, external+", status: {conditions: [{type: Ready, status: 'False'}]}"), now: 99, want: []string{"failed"}},
		{name: "a SealedSecret does", objects: webWith(notFound, "bitnami.com/v1 SealedSecret db"), now: 99, want: []string{"pending"}},
		{name: "a Certificate for another", objects: webWith(notFound, "cert-manager.io/v1 Certificate db spec: {secretName: tls}"), now: 99, want: []string{"failed"}},
		{name: "the Secret has come", objects: webWith(notFound, "v1 Secret db"), now: 99, want: []string{"pending", "it exists now"}},
		{name: "a pod is terminating", objects: []string{webPending, rejected, old}, now: 99, want: []string{"pending FailedCreate", "recheck: 6m40s"}},
		{name: "and has long left the quota", objects: []string{webPending, rejected, old}, now: 400, want: []string{"failed FailedCreate"}},
	})
}
