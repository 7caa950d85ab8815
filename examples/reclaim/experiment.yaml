# A second gang in research, which has to borrow its 4 GPUs.
apiVersion: apps/v1
kind: Deployment
metadata: {name: experiment}
spec:
  replicas: 2
  selector:
    matchLabels: {app: experiment}
  template:
    metadata:
      labels: {app: experiment, quiesce.dev/queue: research}
      annotations: {scheduling.volcano.sh/group-min-member: "2"}
    spec:
      schedulerName: quiesce
      containers:
        - name: main
          image: busybox
          resources:
            limits: {nvidia.com/gpu: 2}
