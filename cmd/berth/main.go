// Command berth deploys Kubernetes objects and says whether they are ready
// and, if they are not, why.
package main

import (
	"os"

	"github.com/go-logr/logr"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // as in kubectl
	"k8s.io/klog/v2"
)

func main() {
	// client-go logs past the redactor, and says nothing that its errors do not.
	klog.SetLogger(logr.Discard())
	if os.Getenv("GOGC") == "" {
		paceCollections()
	}
	os.Exit(run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
