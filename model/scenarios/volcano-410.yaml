version: 1
name: volcano-410
about: >-
  Pods that need no GPU would fit the GPU node best, and strand its GPUs. They keep off it, but for
  one that prefers it.
nodes:
  - {name: accelerated, allocatable: {cpu: 3, nvidia.com/gpu: 1}, labels: {disk: fast}}
  - {name: plain, allocatable: {cpu: 4}}
gangs:
  - {name: etl, members: [{count: 2, requests: {cpu: 1}}]}
  - {name: loader, members: [{count: 1, requests: {cpu: 1}, preferredNodes: {disk: fast}}]}
  - {name: train, members: [{count: 1, requests: {cpu: 2, nvidia.com/gpu: 1}}]}
script: [settle, submit: train]
expect: {running: {etl: 2, loader: 1, train: 1}, on: {etl: [plain], loader: [accelerated]}}
