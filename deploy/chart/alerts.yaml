groups:
  - name: quiesce
    rules:
      - alert: QuiesceHasNoLeader
        expr: absent(quiesce_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica holds the Lease, so nothing is scheduled.
      - alert: QuiesceWatchIsBroken
        expr: min by (resource) (quiesce_watch_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Quiesce cannot watch {{ $labels.resource }}. Check its RBAC and the API server."
      - alert: QuiesceWritesFail
        expr: |
          sum(rate(quiesce_writes_total{outcome=~"failed|unknown"}[10m]))
            / sum(rate(quiesce_writes_total[10m])) > 0.2
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: More than a fifth of the writes are throttled or unanswered.
      - alert: QuiesceBindsAreRefused
        expr: sum(rate(quiesce_writes_total{write=~"bind|try_bind", outcome="refused"}[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A webhook or a policy keeps refusing binds. The log names it.
      - alert: QuiesceKeepsEvicting
        expr: sum(rate(quiesce_evictions_total[10m])) > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: Evictions have not paused for two hours. Their Events name the claimants.
      - alert: QuiesceCannotReadObjects
        expr: sum by (resource) (increase(quiesce_undecodable_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Some {{ $labels.resource }} cannot be read. The log names them."
