package desired_test

import (
	"maps"
	"os"
	"testing"

	"berth.dev/berth/apply/internal/desired"
	"berth.dev/berth/apply/internal/fixture"
	"berth.dev/berth/bundles/manifest"
	"berth.dev/berth/object"
)

// The values are those that the released format 1 stored. If one changes, an
// upgrade of berth runs hooks and Jobs again, so they must never be updated.
func TestStoredHashesNeverChange(t *testing.T) {
	data, err := os.ReadFile("testdata/golden.yaml")
	if err != nil {
		t.Fatal(err)
	}
	objs, err := manifest.Parse("golden.yaml", data)
	if err != nil {
		t.Fatal(err)
	}
	for i := range objs {
		objs[i].Set = i % 2
	}
	instance, err := desired.Clean(object.Instance{
		Name: "shop", Namespace: "prod", Bundle: "all", Values: "a: 1", Objects: objs,
		HealthRules: []object.HealthRules{{File: "f", CUE: "healthChecks: {}"}},
		Source:      object.Source{Kind: object.Module, Location: "oci://example.com/shop", Module: "shop", Version: "1.0.0", Digest: "sha256:0"},
	})
	if err != nil {
		t.Fatal(err)
	}
	set, err := desired.Resolve(instance, desired.Scope{APIs: fixture.APIs()})
	if err != nil {
		t.Fatal(err)
	}
	got := map[string]string{"the digest": set.Digest}
	for _, o := range set.Objects {
		if o.Generated {
			got[o.GetGenerateName()] = o.Hash
		} else {
			got[o.Ref.Name] = o.Hash
		}
	}
	want := map[string]string{
		"plain": "6IgtWlPo0-LaAx6Q", "folded": "4j5l-a9RAdMK-rir", "aggregated": "Zx2Zj8F0mjB0weG8", "exported": "peaCO1qpYOQVLtCa",
		"generated-": "eRsF_YsurpaxA0e5", "twice": "-39iM1WKGMDV4WYP", "twice-post": "zLD_q4ZNFDgEiCyL", "both": "R6QpnL-j0dp16o33",
		"the digest": "uolVQfxoeZG6wd2x",
	}
	if !maps.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}
