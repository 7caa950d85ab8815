version: 1
name: yunikorn-2795
about: A parent's unused guarantee must not shield one child from a starving sibling.
nodes: [{name: n1, allocatable: {cpu: 2}}]
queues:
  - {name: parent, guaranteed: {cpu: 10}}
  - {name: c1, parent: parent}
  - {name: c2, parent: parent, guaranteed: {cpu: 1}}
gangs:
  - {name: holder, queue: c1, kind: solo, members: [{count: 2, requests: {cpu: 1}, on: [n1, n1]}]}
  - {name: asker, queue: c2, members: [{count: 1, requests: {cpu: 1}}]}
script: [submit: asker]
expect: {running: {holder: 1, asker: 1}, evictions: 1}
