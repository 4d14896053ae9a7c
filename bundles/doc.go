// Package bundles turns sources into objects to deploy. It needs no cluster,
// though a chart that is to be deployed must be given one.
//
// [Load] builds an instance from any [Source]. Each source also has a package of
// its own, so that a program can link only what it reads:
//
//   - [berth.dev/berth/bundles/manifest]: YAML and JSON in files, directories, URLs and streams
//   - [berth.dev/berth/bundles/kustomize]: kustomizations
//   - [berth.dev/berth/bundles/module]: timoni's CUE modules
//   - [berth.dev/berth/bundles/chart]: Helm charts
//   - [berth.dev/berth/bundles/bundle]: timoni's bundles and runtimes
//   - [berth.dev/berth/bundles/oci]: modules in registries
//   - [berth.dev/berth/bundles/scaffold]: a new module
//   - [berth.dev/berth/bundles/schemas]: CUE schemas of Kubernetes kinds, for a module to import
//   - [berth.dev/berth/bundles/render]: objects printed as manifests
//
// An error in the input is an [berth.dev/berth/object.InputError], with its file and line.
package bundles
