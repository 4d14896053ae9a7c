package main

// #Storage is a hostPath volume and the claim that binds to it. They name each
// other and no StorageClass, so they bind on a cluster with no provisioner.
#Storage: {
	claimName:      string
	claimNamespace: string
	size:           string
	directory:         string

	// #App gives the volume a namespace, as it does every object and as many
	// generators do. A volume has none, so berth drops it.
	volume: {
		apiVersion: "v1"
		kind:       "PersistentVolume"
		metadata: {name: "\(claimNamespace)-\(claimName)", ...}
		spec: {
			storageClassName: ""
			accessModes: ["ReadWriteOnce"]
			capacity: storage: size
			claimRef: {namespace: claimNamespace, name: claimName}
			hostPath: {path: "\(directory)/\(metadata.name)", type: "DirectoryOrCreate"}
		}
	}

	claim: {
		apiVersion: "v1"
		kind:       "PersistentVolumeClaim"
		metadata: {name: claimName, ...}
		spec: {
			storageClassName: ""
			accessModes: ["ReadWriteOnce"]
			resources: requests: storage: size
			volumeName: volume.metadata.name
		}
	}
}
