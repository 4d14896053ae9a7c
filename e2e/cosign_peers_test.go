//go:build trust && peers

package e2e

import "testing"

func TestPeerTimoniAndBerthVerifyEachOthersSignatures(t *testing.T) {
	r := newSigningRegistry(t)
	sign := []string{"--sign", "cosign", "--cosign-key", "team.key"}
	r.push("1.0.0", sign...)
	runProgram(t, r.Env, "", "timoni", append([]string{"mod", "pull", r.url, "-v", "1.0.0", "-o", "by-timoni", "--creds", registryCreds}, verifyTeam...)...)

	runProgram(t, r.Env, "", "timoni", append([]string{"mod", "push", "module", r.url, "-v", "2.0.0", "--creds", registryCreds}, sign...)...)
	r.Berth(append([]string{"mod", "pull", r.url, "-v", "2.0.0", "-o", "by-berth"}, verifyTeam...)...).Exits(0)
	r.Berth("mod", "pull", r.url, "-v", "2.0.0", "-o", "by-berth", "--verify", "cosign", "--cosign-key", "other.pub").Exits(1).Says(`signature is not verified`)
}
