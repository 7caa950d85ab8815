# A gang of 4 GPUs, which is what production is guaranteed.
apiVersion: apps/v1
kind: Deployment
metadata: {name: serving}
spec:
  replicas: 2
  selector:
    matchLabels: {app: serving}
  template:
    metadata:
      labels: {app: serving, quiesce.dev/queue: production}
      annotations: {scheduling.volcano.sh/group-min-member: "2"}
    spec:
      schedulerName: quiesce
      containers:
        - name: main
          image: busybox
          resources:
            limits: {nvidia.com/gpu: 2}
