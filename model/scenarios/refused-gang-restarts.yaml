version: 1
name: refused-gang-restarts
about: >-
  A webhook refuses one member, and the release of the other makes the controller create the group
  and its pods again. The refusal outlives the group, or the gang would be released for ever.
nodes: [{name: n1, allocatable: {cpu: 2}}]
gangs:
  - name: pair
    members:
      - {role: a, count: 1, requests: {cpu: 1}, onEviction: restartGang}
      - {role: b, count: 1, requests: {cpu: 1}, onEviction: restartGang, refuseBinds: true}
expect: {running: {pair: 0}, evictions: 1, reaches: [refusedBind]}
