version: 1
name: victims-that-succeed
about: >-
  An evicted gang's pods exit with 0, so each is Succeeded while it terminates. That is no success,
  and no replacement starts alone in the room that is left (volcano#394).
nodes: [{name: n1, allocatable: {cpu: 2}}]
gangs:
  - name: pair
    exitsAs: succeeded
    replaces: whileExiting
    members: [{count: 2, requests: {cpu: 1}, on: [n1, n1]}]
  - {name: urgent, priority: 10, members: [{count: 1, requests: {cpu: 1}}]}
expect: {running: {pair: 0, urgent: 1}, evictions: 2}
