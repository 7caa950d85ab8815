version: 1
name: yunikorn-2795-no-guarantee
about: The same with no guarantee for either child, where nothing is evicted.
nodes: [{name: n1, allocatable: {cpu: 2}}]
queues:
  - {name: parent, guaranteed: {cpu: 10}}
  - {name: c1, parent: parent}
  - {name: c2, parent: parent}
gangs:
  - {name: holder, queue: c1, kind: solo, members: [{count: 2, requests: {cpu: 1}, on: [n1, n1]}]}
  - {name: asker, queue: c2, members: [{count: 1, requests: {cpu: 1}}]}
script: [submit: asker]
expect: {running: {holder: 2, asker: 0}, evictions: 0}
