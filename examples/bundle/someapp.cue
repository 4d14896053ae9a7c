// Deploy with:
//
//	SOMEAPP_CLAIM=claim-123 berth bundle apply -f someapp.cue --runtime-from-env --force --overwrite-ownership
//
// Set SOMEAPP_IMAGE as well to deploy another image, or a broken one.
bundle: {
	apiVersion: "v1alpha1"
	name:       "someapp"
	instances: someapp: {
		module: url: "file://../module"
		namespace: "someapp"
		values: {
			claim: string              @timoni(runtime:string:SOMEAPP_CLAIM)
			image: "nginx:1.27-alpine" @timoni(runtime:string:SOMEAPP_IMAGE)
		}
	}
}
