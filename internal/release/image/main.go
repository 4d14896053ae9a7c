// Command image adds a container image, as an OCI archive, to the directory that
// GoReleaser has filled. It needs neither a container engine nor a registry.
package main

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// release is what GoReleaser's metadata.json and artifacts.json say.
type release struct {
	Version   string
	Commit    string
	Date      time.Time
	Artifacts []struct{ Type, Path, Goos, Goarch string }
}

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: image DIST")
		os.Exit(2)
	}
	if err := addImage(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "image:", err)
		os.Exit(1)
	}
}

func addImage(dist string) error {
	var r release
	if err := errors.Join(readJSON(dist, "metadata.json", &r), readJSON(dist, "artifacts.json", &r.Artifacts)); err != nil {
		return err
	}
	index, err := r.index()
	if err != nil {
		return err
	}
	archive, err := ociArchive(index, r.Version)
	if err != nil {
		return err
	}
	name := "berth_" + r.Version + "_image.oci.tar"
	if err := os.WriteFile(filepath.Join(dist, name), archive, 0o644); err != nil {
		return err
	}
	checksums, err := os.OpenFile(filepath.Join(dist, "checksums.txt"), os.O_APPEND|os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(checksums, "%x  %s\n", sha256.Sum256(archive), name)
	return errors.Join(err, checksums.Close())
}

func readJSON(dir, name string, into any) error {
	data, err := os.ReadFile(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}
