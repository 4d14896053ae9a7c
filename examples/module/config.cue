package main

#Config: {
	// claim is the prefix of the two PersistentVolumeClaims.
	claim: *"someapp" | string & =~"^[a-z0-9]([a-z0-9-]{0,48}[a-z0-9])?$"

	// image must be nginx, or serve its configuration as nginx does.
	image:    *"nginx:1.27-alpine" | string & !=""
	replicas: *1 | int & >=0
	greeting: *"Hello from someapp" | string & =~"^[^\"\\\\$]*$"
	host:     *"someapp.example.com" | string

	storage: {
		size: *"1Gi" | string
		// path is the directory on the node that holds the volumes.
		path: *"/var/lib/someapp" | string
	}
}
