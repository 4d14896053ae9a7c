// Command berth deploys Kubernetes objects and says whether they are ready
// and, if they are not, why.
package main

import (
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // as in kubectl
	"k8s.io/klog/v2"
)

func main() {
	// client-go's log would bypass the redactor, and adds nothing to its errors.
	klog.SetLogger(logr.Discard())
	// So would Helm's, which can quote values. This silences package log too.
	slog.SetDefault(slog.New(slog.DiscardHandler))
	if os.Getenv("GOGC") == "" {
		tuneGC()
	}
	os.Exit(run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
