// Command berth deploys Kubernetes objects and says whether they are ready
// and, if they are not, why.
package main

import "os"

func main() {
	os.Exit(run(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
