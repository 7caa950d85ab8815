apiVersion: quiesce.dev/v1alpha1
kind: Queue
metadata: {name: research}
spec:
  guaranteed: {nvidia.com/gpu: 16}
  limit: {nvidia.com/gpu: 32}
---
apiVersion: quiesce.dev/v1alpha1
kind: Queue
metadata: {name: vision}
spec:
  parent: research
  weight: 2
  reserved: {nvidia.com/gpu: 2}
  guaranteed: {nvidia.com/gpu: 8}
  allowedNamespaces: [vision]
