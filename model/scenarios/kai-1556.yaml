version: 1
name: kai-1556
about: >-
  A pod that needs 4250m with its sidecar does not fit in 4100m. The sum itself is made when a pod
  is translated, and is tested there.
nodes: [{name: n1, allocatable: {cpu: 4100m}}]
gangs:
  - {name: with-sidecar, members: [{count: 1, requests: {cpu: 4250m}}]}
  - {name: without, members: [{count: 1, requests: {cpu: 4}}]}
expect: {running: {with-sidecar: 0, without: 1}}
