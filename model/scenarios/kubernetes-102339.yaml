version: 1
name: kubernetes-102339
about: A preemptor is deleted while room is held for it. The room must not stay held.
nodes: [{name: n1, allocatable: {cpu: 2}}]
gangs:
  - {name: victim, replaces: never, members: [{count: 1, requests: {cpu: 2}, on: [n1]}]}
  - {name: p, priority: 10, members: [{count: 1, requests: {cpu: 2}}]}
  - {name: q, priority: 1, members: [{count: 1, requests: {cpu: 2}}]}
script: [submit: p, delete: p, submit: q]
bounds: {faults: {failedWrite: 1}}
expect: {running: {p: 0, q: 1}, reaches: [claim, writeToDeleted]}
