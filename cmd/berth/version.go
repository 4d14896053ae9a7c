package main

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"berth.dev/berth/internal/report"
	"berth.dev/berth/inventory"
)

// version is set by the linker in a release.
var version string

type versionInfo struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
	// Format is the newest format of the stored inventory that this berth reads.
	Format int `json:"format"`
}

func buildVersion() versionInfo {
	module := ""
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "(devel)" {
		module = info.Main.Version
	}
	return versionInfo{
		Version: cmp.Or(version, module, "v0.0.0-devel"), Go: runtime.Version(),
		Platform: runtime.GOOS + "/" + runtime.GOARCH, Format: inventory.Format,
	}
}

func newVersionCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print berth's version",
		Example: "  berth version -o json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			info := buildVersion()
			return a.printer.Value(info, report.Table{Rows: [][]string{{"berth " + info.Version + " (" + info.Go + ", " + info.Platform + ")"}}})
		},
	}
	a.bindOutput(cmd)
	return cmd
}
