# The API server refuses each of these. Its answers are in refusals.jsonl, in order.
apiVersion: apps/v1
kind: Deployment
metadata: {name: typos}
spec:
  replcas: 2
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      containers:
      - name: first
        image: a
      - name: app
        image: a
        imagePulPolicy: Always
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: indentation}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      replicas: 1
      containers:
      - name: first
        image: a
      - name: app
        image: a
        resources: {}
        limits: {cpu: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: types}
spec:
  replicas: "2"
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      containers:
      - name: first
        image: a
      - name: app
        image: a
        args: run
        env:
        - name: A
          value: 1
        ports:
        - containerPort: 80
          name: true
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: quantity}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      containers:
      - name: first
        image: a
      - name: app
        image: a
        resources:
          limits:
            memory: 1GB
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: fraction}
spec:
  replicas: 1.5
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      containers:
      - name: first
        image: a
      - name: app
        image: a
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: key}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      containers:
      - name: first
        image: a
      - name: app
        image: a
        env:
        - nme: A
        ports:
        - 80
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: volumes}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      volumes:
      - name: a
      - name: a
      containers:
      - name: first
        image: a
      - name: app
        image: a
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: invalid}
spec:
  replicas: -1
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec:
      containers:
      - name: first
        image: a
      - name: app
        image: a
        imagePullPolicy: Sometimes
        volumeMounts:
        - {name: gone, mountPath: /a}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: selector}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: b}}
    spec:
      containers:
      - name: first
        image: a
      - name: app
        image: a
---
apiVersion: batch/v1
kind: Job
metadata: {name: immutable}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: a, image: new}]
---
apiVersion: v1
kind: Pod
metadata: {name: immutable}
spec:
  containers: [{name: a, image: a, args: [new]}]
---
apiVersion: v1
kind: Secret
metadata: {name: docker}
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: hunter2marker
---
apiVersion: v1
kind: Secret
metadata: {name: typo}
strinData: {a: hunter2marker}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: Bad_Name}
data:
  a.b c: d
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: typo}
spec:
  colur: red
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: invalid}
spec:
  colour: green
  size: 11
---
apiVersion: example.com/v1
kind: Widget
metadata: {name: rule}
spec:
  colour: red
  size: 7
