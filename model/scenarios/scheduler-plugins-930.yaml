version: 1
name: scheduler-plugins-930
about: Only one of two members has room. Nothing binds until the occupant leaves.
nodes:
  - {name: n1, allocatable: {cpu: 1}}
  - {name: n2, allocatable: {cpu: 1}}
gangs:
  - {name: occupant, members: [{count: 1, requests: {cpu: 1}, on: [n1]}]}
  - {name: pair, members: [{count: 2, requests: {cpu: 1}}]}
script: [submit: pair, settle, finish: occupant]
bounds: {lag: 2}
expect: {running: {pair: 2}, evictions: 0, reaches: [hold]}
