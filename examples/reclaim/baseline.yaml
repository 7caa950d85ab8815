# A gang of 4 GPUs, which fills the guarantee of research.
apiVersion: apps/v1
kind: Deployment
metadata: {name: baseline}
spec:
  replicas: 2
  selector:
    matchLabels: {app: baseline}
  template:
    metadata:
      labels: {app: baseline, quiesce.dev/queue: research}
      annotations: {scheduling.volcano.sh/group-min-member: "2"}
    spec:
      schedulerName: quiesce
      containers:
        - name: main
          image: busybox
          resources:
            limits: {nvidia.com/gpu: 2}
