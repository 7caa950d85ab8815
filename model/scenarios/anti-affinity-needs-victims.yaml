version: 1
name: anti-affinity-needs-victims
about: >-
  There is room, but the newcomer must not share a rack with a lower gang. That is evicted, and
  must not come back into the rack while the room is held or after.
nodes:
  - {name: n1, allocatable: {cpu: 2}, labels: {rack: r1}}
  - {name: n2, allocatable: {cpu: 1}, labels: {rack: r1}}
gangs:
  - {name: noisy, replaces: whileExiting, members: [{count: 1, requests: {cpu: 1}, on: [n2]}]}
  - name: quiet
    priority: 10
    members: [{count: 1, requests: {cpu: 2}, antiAffinity: {gang: noisy, topologyKey: rack}}]
script: [submit: quiet]
bounds: {lag: 2}
expect: {running: {quiet: 1, noisy: 0}, evictions: 1, reaches: [claim]}
