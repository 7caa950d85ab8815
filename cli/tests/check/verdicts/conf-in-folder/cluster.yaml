# A folder's .conf file is Volcano's configuration.
# args:
# status: 1
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: 4, memory: 64Gi, pods: 110}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2}, status: {allocatable: {cpu: 4, memory: 64Gi, pods: 110}}}
---
{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: red}, spec: {deserved: {cpu: 2}}}
---
{apiVersion: scheduling.volcano.sh/v1beta1, kind: Queue, metadata: {name: blue}, spec: {deserved: {cpu: 6}}}
---
{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, metadata: {name: loose, namespace: shop},
 spec: {queue: red, minAvailable: 1, tasks: [{name: w, replicas: 2, template: {spec: {restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {cpu: 3}}}]}}}]}}
---
{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, metadata: {name: gang, namespace: shop},
 spec: {queue: blue, minAvailable: 2, tasks: [{name: w, replicas: 2, template: {spec: {restartPolicy: Never, containers: [{name: c, image: idle, resources: {requests: {cpu: 3}}}]}}}]}}
