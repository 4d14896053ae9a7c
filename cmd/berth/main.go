// Command berth deploys Kubernetes objects and says whether they are ready
// and, if they are not, why.
package main

import (
	"os"
	"runtime"

	"github.com/go-logr/logr"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // as in kubectl
	"k8s.io/klog/v2"
)

func main() {
	// client-go logs past the redactor, and says nothing that its errors do not.
	klog.SetLogger(logr.Discard())
	// Most runs end before they need a collection. These pages are never touched,
	// so they put the first one off at no cost, and barely matter to a large run.
	ballast := make([]byte, 32<<20)
	code := run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	runtime.KeepAlive(ballast)
	os.Exit(code)
}
