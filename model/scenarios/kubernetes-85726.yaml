version: 1
name: kubernetes-85726
about: A pod is replaced under its own name while the watch is broken. The old one must not linger.
nodes: [{name: n1, allocatable: {cpu: 1}}]
gangs:
  - {name: p, kind: solo, namesakes: true, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: q, members: [{count: 1, requests: {cpu: 1}}]}
script: [deletePod: {gang: p, member: 0}, settle, delete: p, submit: q]
bounds: {faults: {relist: 1}}
expect: {running: {p: 0, q: 1}, evictions: 0}
