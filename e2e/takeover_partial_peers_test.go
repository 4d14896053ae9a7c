//go:build peers

package e2e

import "testing"

func TestPeerHelmUpgradeLeavesWhatWasAdoptedFromItsRelease(t *testing.T) {
	e := setup(t)
	e.Write("chart/Chart.yaml", "{apiVersion: v2, name: platform, version: 1.0.0}")
	e.Write("chart/templates/all.yaml", remainder+liveCredentials)
	peer(t, e, "helm", "install", "platform", "./chart", "-n", e.Namespace)
	applyShop(e, liveCredentials, "--overwrite-ownership").Exits(0)

	e.Write("chart/templates/all.yaml", remainder)
	peer(t, e, "helm", "upgrade", "platform", "./chart", "-n", e.Namespace)
	expectUndeleted(t, e, "secret/credentials")
}
