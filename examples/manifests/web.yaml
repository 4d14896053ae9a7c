apiVersion: v1
kind: ConfigMap
metadata:
  name: web
data:
  default.conf: |
    server {
      listen 8080;
      location /healthz { return 200; }
      location /media/ { root /srv; }
    }
    server {
      listen 9090;
      location / { stub_status; }
    }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: web
        image: nginx:1.27-alpine
        ports:
        - {name: http, containerPort: 8080}
        - {name: stats, containerPort: 9090}
        readinessProbe:
          httpGet: {path: /healthz, port: http}
        volumeMounts:
        - {name: config, mountPath: /etc/nginx/conf.d}
        - {name: media, mountPath: /srv/media}
        - {name: cache, mountPath: /var/cache/nginx}
      volumes:
      - name: config
        configMap: {name: web}
      - name: media
        persistentVolumeClaim: {claimName: media}
      - name: cache
        persistentVolumeClaim: {claimName: cache}
