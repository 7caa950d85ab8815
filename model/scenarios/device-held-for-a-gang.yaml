version: 1
name: device-held-for-a-gang
about: >-
  A gang needs both devices of a network and one is taken. It gets none until it can have both, and
  a younger pod does not take the other in the meantime.
nodes: [{name: n1, allocatable: {cpu: 2}}, {name: n2, allocatable: {cpu: 2}}, {name: n3, allocatable: {cpu: 1}}]
devices: [{name: fabric, count: 2, classes: [fpga], nodes: [n1, n2, n3]}]
gangs:
  - {name: resident, members: [{count: 1, requests: {cpu: 1}, claim: {class: fpga, count: 1}, on: [n3]}]}
  - {name: pair, members: [{count: 2, requests: {cpu: 2}, claim: {class: fpga, count: 1}}]}
  - {name: younger, members: [{count: 1, requests: {cpu: 1}, claim: {class: fpga, count: 1}}]}
script: [rest, submit: younger, rest, finish: resident]
expect: {running: {pair: 2, younger: 0}, evictions: 0}
