// Package bundles turns sources into objects to deploy. It needs no cluster.
// Each source has a package of its own, so that a program links only what it reads:
//
//   - [berth.dev/berth/bundles/manifest]: YAML and JSON in files, directories, URLs and streams
//   - [berth.dev/berth/bundles/kustomize]: kustomizations
//   - [berth.dev/berth/bundles/module]: timoni's CUE modules
//   - [berth.dev/berth/bundles/bundle]: timoni's bundles and runtimes
//   - [berth.dev/berth/bundles/oci]: modules in registries
//   - [berth.dev/berth/bundles/scaffold]: a new module
//
// A mistake in the input is an [berth.dev/berth/object.InputError], with its file and line.
package bundles
