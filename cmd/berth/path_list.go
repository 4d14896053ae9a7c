package main

import (
	"os"
	"slices"
	"strings"

	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/internal/userfile"
)

// pathList is the value of a flag that names files. As in kubectl it may be
// repeated or list several with commas, but a comma or a quote inside a path or
// URL stays part of it.
type pathList []string

func (p *pathList) String() string { return strings.Join(*p, ",") }
func (*pathList) Type() string     { return "stringSlice" }

func (p *pathList) Set(value string) error {
	paths := strings.Split(value, ",")
	if exists(value) || slices.ContainsFunc(paths, func(path string) bool { return path != userfile.Stdin && !manifest.IsURL(path) && !exists(path) }) {
		paths = []string{value}
	}
	*p = append(*p, paths...)
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
