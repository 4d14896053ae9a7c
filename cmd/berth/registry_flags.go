package main

import (
	"github.com/spf13/pflag"

	"berth.dev/berth/bundles/oci"
)

// registryFlags are the flags of every command that may reach a registry.
type registryFlags struct{ options oci.Options }

func (f *registryFlags) bind(flags *pflag.FlagSet) {
	flags.StringVar(&f.options.Creds, "creds", "", "registry credentials, as USER:PASSWORD or a bearer token (default: Docker's)")
	flags.StringVar(&f.options.CacheDir, "cache-dir", "", "directory for pulled modules (default: $BERTH_CACHE_DIR, else berth in the user's cache directory)")
	f.bindInsecure(flags)
}

func (f *registryFlags) bindInsecure(flags *pflag.FlagSet) {
	flags.BoolVar(&f.options.Insecure, "registry-insecure", false, "allow a registry with plain HTTP or an unverified certificate")
}

func (f *registryFlags) client() *oci.Client { return oci.New(f.options) }
