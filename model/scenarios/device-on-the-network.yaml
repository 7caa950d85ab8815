version: 1
name: device-on-the-network
about: >-
  Two nodes reach one device. Its owner can run only on the empty node, so the victim is on the other,
  and the victim's replacement must not take the device back while it is held.
nodes: [{name: n1, allocatable: {cpu: 2}}, {name: n2, allocatable: {cpu: 1}, labels: {side: far}}]
devices: [{name: fabric, count: 1, classes: [fpga], nodes: [n1, n2]}]
queues: [{name: owner, guaranteed: {cpu: 1, deviceclass/fpga: 1}}, {name: guest}]
gangs:
  - name: loan
    queue: guest
    replaces: whileExiting
    members: [{count: 1, requests: {cpu: 1}, claim: {class: fpga, count: 1}, on: [n1]}]
  - name: own
    queue: owner
    members: [{count: 1, requests: {cpu: 1}, claim: {class: fpga, count: 1}, nodeSelector: {side: far}}]
script: [submit: own]
bounds: {faults: {failedWrite: 1}}
expect: {running: {own: 1, loan: 0}, evictions: 1, reaches: [claim]}
