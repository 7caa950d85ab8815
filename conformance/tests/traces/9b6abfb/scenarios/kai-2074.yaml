version: 1
name: kai-2074
about: A webhook refuses every bind of the first gang. It backs off, and the one behind it runs.
nodes: [{name: n1, allocatable: {cpu: 1}}]
gangs:
  - {name: j1, priority: 10, members: [{count: 1, requests: {cpu: 1}, refuseBinds: true}]}
  - {name: j2, members: [{count: 1, requests: {cpu: 1}}]}
bounds: {lag: 2, lateAnswers: true}
expect: {running: {j1: 0, j2: 1}, reaches: [refusedBind]}
