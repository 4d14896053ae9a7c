package oci

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/sourceignore/gitignore"
	"github.com/klauspost/compress/gzip"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	ignoreFile = "timoni.ignore"
	vendorDir  = "cue.mod"
)

// packer gathers the files of a module on disk.
type packer struct {
	dir             string
	ignore          gitignore.Matcher
	resolveSymlinks bool

	files   tree
	entries int
	bytes   int64
}

func pack(dir string, resolveSymlinks bool) (tree, error) {
	top, err := os.Stat(dir)
	if err != nil {
		return nil, err
	}
	if !top.IsDir() {
		return nil, errors.New("it is not a directory; give the directory that holds timoni.cue")
	}
	ignore, err := readIgnore(dir)
	if err != nil {
		return nil, err
	}
	p := packer{dir: dir, ignore: ignore, resolveSymlinks: resolveSymlinks, files: tree{}}
	if err := p.walk(".", []fs.FileInfo{top}); err != nil {
		return nil, err
	}
	if _, ok := p.files[vendorDir+"/module.cue"]; !ok {
		return nil, fmt.Errorf("%w: cue.mod/module.cue is missing", ErrNotAModule)
	}
	for _, required := range []string{"timoni.cue", "values.cue"} {
		if _, ok := p.files[required]; !ok {
			return nil, fmt.Errorf("a module needs %s; add it, and check that %s does not leave it out", required, ignoreFile)
		}
	}
	return p.files, nil
}

func readIgnore(dir string) (gitignore.Matcher, error) {
	data, err := os.ReadFile(filepath.Join(dir, ignoreFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || bytes.Contains(text, []byte{0}) {
		return nil, fmt.Errorf("%s is not text; save it as UTF-8", ignoreFile)
	}
	var patterns []gitignore.Pattern
	for line := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == '\n' || r == '\r' }) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			patterns = append(patterns, gitignore.ParsePattern(line, nil))
		}
	}
	return gitignore.NewMatcher(patterns), nil
}

// ignored always leaves out Git's own files, which hold credentials and history.
func (p *packer) ignored(name string, isDir bool) bool {
	parts := strings.Split(name, "/")
	return path.Base(name) == ".git" || parts[0] != vendorDir && p.ignore.Match(parts, isDir)
}

func (p *packer) walk(directory string, parents []fs.FileInfo) error {
	entries, err := os.ReadDir(filepath.Join(p.dir, directory))
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := p.add(path.Join(directory, entry.Name()), entry.Type()&fs.ModeSymlink != 0, parents); err != nil {
			return err
		}
	}
	return nil
}

func (p *packer) add(name string, isLink bool, parents []fs.FileInfo) error {
	at := filepath.Join(p.dir, name)
	info, err := os.Stat(at)
	switch {
	case p.ignored(name, err == nil && info.IsDir()):
		return nil
	case isLink && !p.resolveSymlinks:
		// Dropping it would publish a module unlike the one that was tested.
		return fmt.Errorf("%q is %w", name, ErrSymlink)
	case err != nil:
		return err
	case slices.ContainsFunc(parents, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }):
		return fmt.Errorf("%q links to a directory that holds it; remove the link", name)
	}
	if err := checkPath(name); err != nil {
		return err
	}
	p.entries++
	if p.entries >= maxEntries || p.bytes+info.Size() > maxBytes {
		return errTooLarge
	}
	if info.IsDir() {
		return p.walk(name, append(parents, info))
	}
	if !info.Mode().IsRegular() {
		return nil
	}
	data, err := os.ReadFile(at)
	p.bytes += int64(len(data))
	p.files[name] = file{data: data, executable: info.Mode()&0o100 != 0}
	return err
}

// split separates the vendored schemas, which seldom change, from the rest, so that
// versions share a layer.
func (t tree) split() (vendor, own tree) {
	vendor, own = maps.Clone(t), maps.Clone(t)
	for name := range t {
		if strings.HasPrefix(name, vendorDir+"/") {
			delete(own, name)
		} else {
			delete(vendor, name)
		}
	}
	return vendor, own
}

// archive returns a gzipped tar with no owners or times, so that the same files
// always have the same digest.
func (t tree) archive() ([]byte, error) {
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	archive := tar.NewWriter(zipped)
	for _, name := range t.paths() {
		file := t[name]
		header := tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: int64(file.mode()), Size: int64(len(file.data))}
		if err := archive.WriteHeader(&header); err != nil {
			return nil, err
		}
		if _, err := archive.Write(file.data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), zipped.Close())
	return out.Bytes(), err
}
