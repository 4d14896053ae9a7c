// Package chart builds instances from Helm charts, with Helm's own loader,
// values and template engine.
//
// [Loader.Load] finds a chart, [ReadValues] merges the user's values, and
// [Chart.Render] gives the instance. A render that is handed the last revision's
// state repeats it: the same input gives the same objects, whatever the chart
// draws at random, and changed input keeps the values that were drawn.
package chart

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	helm "helm.sh/helm/v4/pkg/chart/v2"

	"berth.dev/berth/object"
)

// Chart is a loaded chart with its dependencies. It can be rendered any number
// of times, also at once.
type Chart struct {
	// Source is what a revision records of the chart.
	Source object.Source

	helm *helm.Chart
	// dir is the chart's directory, if it has one.
	dir string
	// content is a digest of the files, however they were packaged.
	content string
}

// IsLocal reports whether path is a chart's directory or, by its name, an archive.
func IsLocal(path string) bool {
	if _, err := os.Stat(filepath.Join(path, "Chart.yaml")); err == nil {
		return true
	}
	return !strings.Contains(path, "://") && isArchiveName(path)
}

func isArchiveName(path string) bool {
	return strings.HasSuffix(path, ".tgz") || strings.HasSuffix(path, ".tar.gz")
}

// fileName turns Helm's name for a file, which begins with the chart's name,
// into the one that messages show.
func (c *Chart) fileName(name string) string {
	if _, within, ok := strings.Cut(name, "/"); ok && c.dir != "" {
		return filepath.Join(c.dir, within)
	}
	return name
}

// walk visits a chart and all its dependencies.
func walk(c *helm.Chart, visit func(*helm.Chart)) {
	visit(c)
	for _, dependency := range c.Dependencies() {
		walk(dependency, visit)
	}
}

// sortDependencies undoes the random order in which Helm loads them.
func sortDependencies(c *helm.Chart) {
	slices.SortFunc(c.Dependencies(), func(a, b *helm.Chart) int {
		return cmp.Or(cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.Metadata.Version, b.Metadata.Version))
	})
}

func contentDigest(root *helm.Chart) string {
	sum := sha256.New()
	walk(root, func(c *helm.Chart) { hashFiles(sum, c) })
	return fmt.Sprintf("sha256:%x", sum.Sum(nil))
}

func hashFiles(sum hash.Hash, c *helm.Chart) {
	for _, file := range slices.SortedFunc(slices.Values(c.Raw), func(a, b *common.File) int { return cmp.Compare(a.Name, b.Name) }) {
		if !strings.HasPrefix(file.Name, "charts/") {
			_, _ = fmt.Fprintf(sum, "%q %q %d\n", c.ChartFullPath(), file.Name, len(file.Data))
			sum.Write(file.Data)
		}
	}
}

// clone copies what Helm changes when it processes a chart's dependencies.
func clone(c *helm.Chart) *helm.Chart {
	copied, metadata := *c, *c.Metadata
	copied.Metadata, metadata.Dependencies = &metadata, slices.Clone(metadata.Dependencies)
	for i, dependency := range metadata.Dependencies {
		metadata.Dependencies[i] = new(*dependency)
	}
	copied.SetDependencies()
	for _, dependency := range c.Dependencies() {
		copied.AddDependency(clone(dependency))
	}
	return &copied
}
