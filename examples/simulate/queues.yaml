apiVersion: quiesce.dev/v1alpha1
kind: Queue
metadata: {name: research}
spec:
  guaranteed: {nvidia.com/gpu: 0}
---
apiVersion: quiesce.dev/v1alpha1
kind: Queue
metadata: {name: training}
spec:
  guaranteed: {nvidia.com/gpu: 32}
