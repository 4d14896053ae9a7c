// Command cluster keeps a throwaway cluster running until it is interrupted,
// and prints the shell lines that point at it.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"

	"berth.dev/berth/e2e/harness"
)

func main() { harness.Main(run) }

func run(ctx context.Context) error {
	buildOnly := flag.Bool("build-only", false, "build the cluster's programs and exit")
	flag.Parse()
	if *buildOnly {
		return harness.Prepare(ctx, os.Stderr)
	}
	cluster, err := harness.Start(ctx, harness.Options{Progress: os.Stderr})
	if err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "\nPaste this into another shell. Ctrl-C here (or kill %d) removes the cluster.\n\n", os.Getpid())
	fmt.Printf("export KUBECONFIG='%s' %s='%s'\n", cluster.Kubeconfig(), harness.EnvCluster, cluster.Dir)
	<-ctx.Done()
	return cluster.Stop()
}
