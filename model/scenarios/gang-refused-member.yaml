version: 1
name: gang-refused-member
about: A webhook refuses one member. The gang is cancelled whole, once, and another takes the room.
nodes: [{name: n1, allocatable: {cpu: 2}}]
gangs:
  - name: pair
    priority: 10
    members:
      - {role: good, count: 1, requests: {cpu: 1}}
      - {role: bad, count: 1, requests: {cpu: 1}, refuseBinds: true}
  - {name: other, members: [{count: 1, requests: {cpu: 2}}]}
expect: {running: {pair: 0, other: 1}, evictions: [1, 2], reaches: [refusedBind]}
