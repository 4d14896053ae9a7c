package main

import (
	"errors"

	"github.com/spf13/pflag"

	"berth.dev/berth/bundles/oci"
)

// bindProvider adds --sign or --verify. An empty value is refused, so that an
// unset variable in a pipeline cannot turn the signature off.
func bindProvider(flags *pflag.FlagSet, asked *bool, name, usage string) {
	flags.Func(name, usage, func(provider string) error {
		if provider != "cosign" {
			return errors.New("use cosign")
		}
		*asked = true
		return nil
	})
}

// verifyFlags say whose signature a pulled artifact must have.
type verifyFlags struct {
	asked bool
	want  oci.Verification
}

func (v *verifyFlags) bind(flags *pflag.FlagSet) {
	bindProvider(flags, &v.asked, "verify", "check the signature of what is pulled with this `PROGRAM`: cosign")
	flags.StringVar(&v.want.Key, "cosign-key", "", "with --verify, the public `KEY`: a file, URL or KMS address")
	flags.StringVar(&v.want.Identity, "certificate-identity", "", "with --verify and no key, the signer's `IDENTITY`")
	flags.StringVar(&v.want.IdentityRegexp, "certificate-identity-regexp", "", "a `PATTERN` for the signer's identity")
	flags.StringVar(&v.want.Issuer, "certificate-oidc-issuer", "", "with --verify and no key, the `URL` of the identity's issuer")
	flags.StringVar(&v.want.IssuerRegexp, "certificate-oidc-issuer-regexp", "", "a `PATTERN` for the identity's issuer")
}

// verification returns nil if none is asked for. No flag is ever passed over in silence.
func (v *verifyFlags) verification() (*oci.Verification, error) {
	key := v.want.Key != ""
	identity, issuer := v.want.Identity+v.want.IdentityRegexp != "", v.want.Issuer+v.want.IssuerRegexp != ""
	switch {
	case !v.asked && (key || identity || issuer):
		return nil, usagef("--cosign-key and the --certificate flags need --verify cosign")
	case !v.asked:
		return nil, nil
	case key && (identity || issuer):
		return nil, usagef("--cosign-key goes with none of the --certificate flags")
	case !key && (!identity || !issuer):
		return nil, usagef("--verify needs --cosign-key, or both --certificate-identity and --certificate-oidc-issuer (or their -regexp forms)")
	}
	return &v.want, nil
}
