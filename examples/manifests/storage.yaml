# A PersistentVolume belongs to no namespace, yet generators often give it one,
# as here. berth asks the cluster for each kind's scope and drops it.
apiVersion: v1
kind: PersistentVolume
metadata:
  name: shop-media
  namespace: shop
spec:
  capacity: {storage: 5Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: /srv/shop/media, type: DirectoryOrCreate}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: media
spec:
  storageClassName: ""
  volumeName: shop-media
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 5Gi}
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: shop-cache
  namespace: shop
spec:
  capacity: {storage: 1Gi}
  accessModes: [ReadWriteOnce]
  hostPath: {path: /srv/shop/cache, type: DirectoryOrCreate}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: cache
spec:
  storageClassName: ""
  volumeName: shop-cache
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
