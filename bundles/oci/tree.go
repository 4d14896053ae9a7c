package oci

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"golang.org/x/sync/errgroup"
)

// The limits of one module, far above what vendored CRD schemas need.
const (
	maxBytes   = 256 << 20
	maxEntries = 50_000
	maxLayers  = 16
	maxDepth   = 64
	maxPath    = 1024
)

var errTooLarge = errors.New("the module is over the limit of 256 MiB, 50,000 files and directories or 16 layers; leave files out with timoni.ignore")

// tree is a module's files by slash-separated path. It is whole in memory
// before anything is written, so a refused module leaves nothing on disk.
type tree map[string]file

type file struct {
	data       []byte
	executable bool
}

func (f file) mode() fs.FileMode {
	if f.executable {
		return 0o755
	}
	return 0o644
}

// readLayers reads gzipped tar archives, a later file replacing an earlier one.
// Like timoni it keeps regular files only, so no link can lead out of a module.
func readLayers(layers [][]byte) (tree, error) {
	reader := layerReader{files: tree{}, bytesLeft: maxBytes}
	for _, layer := range layers {
		if err := reader.read(layer); err != nil {
			return nil, fmt.Errorf("reading a layer: %w", err)
		}
	}
	directories := reader.files.directories()
	if len(directories)+len(reader.files) > maxEntries {
		return nil, errTooLarge
	}
	for name := range reader.files {
		if directories[name] {
			return nil, fmt.Errorf("%q is both a file and a directory; push the module again", name)
		}
	}
	return reader.files, nil
}

type layerReader struct {
	files     tree
	entries   int
	bytesLeft int64
}

func (r *layerReader) read(layer []byte) error {
	unzipped, err := gzip.NewReader(bytes.NewReader(layer))
	if err != nil {
		return err
	}
	// The stream has a bound of its own, because extended headers take any
	// amount of room without being entries.
	const roomForHeaders = maxEntries * 4096
	archive := tar.NewReader(io.LimitReader(unzipped, r.bytesLeft+roomForHeaders))
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := r.add(header, archive); err != nil {
			return err
		}
	}
}

func (r *layerReader) add(header *tar.Header, content io.Reader) error {
	r.entries++
	if r.entries > maxEntries || header.Size > r.bytesLeft {
		return errTooLarge
	}
	r.bytesLeft -= max(header.Size, 0)
	if header.Typeflag != tar.TypeReg {
		return nil
	}
	name := path.Clean(header.Name)
	if err := checkPath(name); err != nil {
		return err
	}
	data := make([]byte, header.Size)
	if _, err := io.ReadFull(content, data); err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	r.files[name] = file{data: data, executable: header.Mode&0o100 != 0}
	return nil
}

func checkPath(name string) error {
	if len(name) > maxPath || strings.Count(name, "/") >= maxDepth {
		return fmt.Errorf("the path %.80q is over the limit of %d bytes or %d levels; shorten it", name, maxPath, maxDepth)
	}
	if _, err := filepath.Localize(name); err != nil || name == "." || strings.Contains(name, `\`) {
		return fmt.Errorf("%q is not a path inside the module; do not use this module", name)
	}
	return nil
}

func (t tree) paths() []string {
	return slices.Sorted(maps.Keys(t))
}

// directories returns every directory that holds a file, the root (".") among them.
func (t tree) directories() map[string]bool {
	directories := map[string]bool{".": true}
	for name := range t {
		for dir := path.Dir(name); !directories[dir]; dir = path.Dir(dir) {
			directories[dir] = true
		}
	}
	return directories
}

// writeTo writes the files under dir, following no link that leads out of it.
func (t tree) writeTo(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	byDirectory := map[string][]string{}
	for name := range t {
		byDirectory[path.Dir(name)] = append(byDirectory[path.Dir(name)], name)
	}
	var writing errgroup.Group
	writing.SetLimit(runtime.GOMAXPROCS(0))
	for directory, names := range byDirectory {
		writing.Go(func() error { return t.writeDirectory(root, directory, names) })
	}
	return writing.Wait()
}

// writeDirectory opens the directory once, since root opens every step of each path.
func (t tree) writeDirectory(root *os.Root, directory string, names []string) error {
	if err := root.MkdirAll(directory, 0o755); err != nil {
		return err
	}
	opened, err := root.OpenRoot(directory)
	if err != nil {
		return err
	}
	defer opened.Close()
	for _, name := range names {
		if err := opened.WriteFile(path.Base(name), t[name].data, t[name].mode()); err != nil {
			return fmt.Errorf("in %s: %w", directory, err)
		}
	}
	return nil
}
