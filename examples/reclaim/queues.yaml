# Two teams share 8 GPUs. Each may borrow what the other leaves idle.
apiVersion: quiesce.dev/v1alpha1
kind: Queue
metadata: {name: research}
spec:
  guaranteed: {nvidia.com/gpu: 4}
---
apiVersion: quiesce.dev/v1alpha1
kind: Queue
metadata: {name: production}
spec:
  guaranteed: {nvidia.com/gpu: 4}
