package oci

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"
)

func TestReadLayersRefuses(t *testing.T) {
	for want, headers := range map[string][]tar.Header{
		`"../x" is not a path inside`:        {{Name: "../x"}},
		`"../y" is not a path inside`:        {{Name: "a/../../y"}},
		`"/x" is not a path inside`:          {{Name: "/x"}},
		`"..\\x" is not a path inside`:       {{Name: `..\x`}},
		`"a" is both a file and a directory`: {{Name: "a"}, {Name: "a/b"}},
		"64 levels":                          {{Name: strings.Repeat("a/", maxDepth) + "b"}},
		"256 MiB":                            {{Name: "big", Size: maxBytes + 1}},
		"50,000 files":                       slices.Repeat([]tar.Header{{Name: "a/", Typeflag: tar.TypeDir}}, maxEntries+1),
		"EOF":                                {{Name: "cut", Size: 10}},
	} {
		_, err := readLayers([][]byte{layerOf(t, headers...)})
		wantError(t, err, want)
	}
}

func TestReadLayersKeepsOnlyRegularFiles(t *testing.T) {
	files, err := readLayers([][]byte{layerOf(t,
		tar.Header{Name: ".", Typeflag: tar.TypeDir},
		tar.Header{Name: "up", Typeflag: tar.TypeSymlink, Linkname: ".."},
		tar.Header{Name: "hard", Typeflag: tar.TypeLink, Linkname: "../x"},
		tar.Header{Name: "pipe", Typeflag: tar.TypeFifo},
		tar.Header{Name: "./up/x"},
	)})
	must(t, err)
	if got := files.paths(); !slices.Equal(got, []string{"up/x"}) {
		t.Errorf("got %q", got)
	}
}

func TestArchiveRoundTrips(t *testing.T) {
	paths := rapid.StringMatching(`(cue\.mod/)?([a-cé ]{1,60}/){0,3}[a-c]{1,3}\.cue`)
	contents := rapid.Custom(func(t *rapid.T) file {
		return file{data: rapid.SliceOf(rapid.Byte()).Draw(t, "data"), executable: rapid.Bool().Draw(t, "executable")}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := tree(rapid.MapOf(paths, contents).Draw(t, "files"))
		vendor, own := want.split()
		first, _ := vendor.archive()
		second, _ := own.archive()
		got, err := readLayers([][]byte{first, second})
		if diff := cmp.Diff(want, got, cmp.AllowUnexported(file{}), cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
	})
}

func FuzzReadLayers(f *testing.F) {
	for _, name := range []string{"a/b.cue", "../x", strings.Repeat("long", 50)} {
		unzipped, err := gzip.NewReader(bytes.NewReader(layerOf(f, tar.Header{Name: name})))
		must(f, err)
		archive, err := io.ReadAll(unzipped)
		must(f, err)
		f.Add(archive)
	}
	f.Fuzz(func(t *testing.T, archive []byte) {
		var layer bytes.Buffer
		zipped, _ := gzip.NewWriterLevel(&layer, gzip.NoCompression)
		_, _ = zipped.Write(archive)
		must(t, zipped.Close())
		files, _ := readLayers([][]byte{layer.Bytes()})
		for name := range files {
			if !filepath.IsLocal(name) {
				t.Errorf("accepted %q", name)
			}
		}
	})
}
