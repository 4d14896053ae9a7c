package main

import (
	"strings"

	"github.com/spf13/pflag"

	"berth.dev/berth/bundles/oci"
)

// registryFlags are the flags of every command that may reach a registry.
type registryFlags struct {
	options oci.Options
	// verify is bound by the commands that pull.
	verify verifyFlags
}

func (f *registryFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&f.options.Creds, "creds", "", "registry credentials, as USER:PASSWORD or a bearer token (default: Docker's)")
	flags.StringVar(&f.options.CacheDir, "cache-dir", "", "directory for pulled modules (default: $BERTH_CACHE_DIR, else berth in the user's cache directory)")
	f.bindInsecure(flags)
}

func (f *registryFlags) bindInsecure(flags *pflag.FlagSet) {
	flags.BoolVar(&f.options.Insecure, "registry-insecure", false, "allow a registry with plain HTTP or an unverified certificate")
}

func (f *registryFlags) client() *oci.Client { return oci.New(f.options) }

// puller is client for a command that pulls, and so may verify.
func (f *registryFlags) puller() (*oci.Client, error) {
	options := f.options
	var err error
	if options.Verify, err = f.verify.verification(); err != nil {
		return nil, err
	}
	return oci.New(options), nil
}

// checkVerifiable refuses --verify for a source that can have no signature. A
// pipeline that asks for one must never pass without it.
func (f *registryFlags) checkVerifiable(location string) error {
	if f.verify.asked && !strings.HasPrefix(location, oci.Scheme) {
		return usagef("--verify is for oci:// sources; nothing else has a signature")
	}
	_, err := f.verify.verification()
	return err
}
