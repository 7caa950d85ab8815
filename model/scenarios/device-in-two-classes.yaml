version: 1
name: device-in-two-classes
about: >-
  A borrower has both GPUs under the class `gpu`. Their owner asks for them as `h100`, of which none
  is in use, and has to reclaim them all the same.
nodes: [{name: n1, allocatable: {cpu: 4}}]
devices: [{name: gpus, count: 2, classes: [gpu, h100], nodes: [n1]}]
queues: [{name: owner, guaranteed: {cpu: 2, deviceclass/h100: 2}}, {name: guest}]
gangs:
  - name: loan
    queue: guest
    members: [{count: 1, requests: {cpu: 1}, claim: {class: gpu, count: 2}, on: [n1]}]
  - name: own
    queue: owner
    members: [{count: 2, requests: {cpu: 1}, claim: {class: h100, count: 1}}]
script: [submit: own]
bounds: {faults: {restart: 1}}
expect: {running: {own: 2, loan: 0}, evictions: [1, 2], reaches: [claim]}
