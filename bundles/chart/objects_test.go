package chart

import (
	"fmt"
	"strings"
	"testing"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"pgregory.net/rapid"
)

func TestDocumentsAreSplitAsByHelm(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"\n", "\r\n", "---", "\n---\n", "-", " ", "\t", "a: 1"})).Draw(t, "parts"), "")
		want, got := releaseutil.SplitManifests(text), splitDocuments("", text)
		if len(got) != len(want) {
			t.Fatalf("got %q, want %q", got, want)
		}
		for i, doc := range got {
			if doc.text != want[fmt.Sprint("manifest-", i)] {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
	})
}
