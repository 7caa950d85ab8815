# The worked example of docs/eviction.md. Gangs are listed oldest first.
version: 1
name: eviction
nodes: [{name: n1, allocatable: {gpu: 12}}]
queues:
  - {name: research, guaranteed: {gpu: 4}}
  - {name: production, guaranteed: {gpu: 4}}
gangs:
  - {name: train, queue: research, members: [{count: 1, requests: {gpu: 4}, on: [n1]}]}
  - {name: tune, queue: research, members: [{count: 1, requests: {gpu: 2}, on: [n1]}]}
  - {name: sweep, queue: research, members: [{count: 2, requests: {gpu: 3}, on: [n1, n1]}]}
  - {name: serve, queue: production, members: [{count: 1, requests: {gpu: 3}}]}
  - {name: report, queue: production, members: [{count: 1, requests: {gpu: 4}}]}
script: [submit: serve, rest, submit: report]
expect: {running: {train: 1, tune: 1, sweep: 0, serve: 1, report: 0}, evictions: 2}
