# Deploys the manifests in the ConfigMap "shop-manifests" to the Job's own namespace.
apiVersion: batch/v1
kind: Job
metadata:
  name: deploy-shop
spec:
  backoffLimit: 0
  template:
    spec:
      serviceAccountName: berth-deployer
      restartPolicy: Never
      containers:
      - name: berth
        image: registry.example.com/tools/berth # your own, with berth on PATH
        command: [berth, apply, shop, -f, /deploy]
        volumeMounts:
        - {name: manifests, mountPath: /deploy}
      volumes:
      - name: manifests
        configMap: {name: shop-manifests}
