# promtool test rules deploy/monitoring/alerts.test.yaml
rule_files: [../chart/alerts.yaml]
tests:
  - name: a healthy pair raises nothing
    interval: 1m
    input_series:
      - {series: 'quiesce_leader{pod="a"}', values: 1x180}
      - {series: 'quiesce_leader{pod="b"}', values: 0x180}
      - {series: 'quiesce_watch_up{resource="pods"}', values: 1x180}
      - {series: 'quiesce_writes_total{write="bind", outcome="done"}', values: 0+100x180}
      - {series: 'quiesce_writes_total{write="bind", outcome="failed"}', values: 0+1x180}
      - {series: 'quiesce_evictions_total{rule="reclaim"}', values: 0+1x30 30x150}
      - {series: 'quiesce_undecodable_total{resource="pods"}', values: 0x180}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[3h])', eval_time: 3h, exp_samples: []}
  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'quiesce_leader{pod="a"}', values: 0x180}
      - {series: 'quiesce_watch_up{resource="pods"}', values: 0x180}
      - {series: 'quiesce_writes_total{write="bind", outcome="refused"}', values: 0+1x180}
      - {series: 'quiesce_writes_total{write="bind", outcome="unknown"}', values: 0+1x180}
      - {series: 'quiesce_evictions_total{rule="reclaim"}', values: 0+1x180}
      - {series: 'quiesce_undecodable_total{resource="pods"}', values: 0+1x180}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 3h
        exp_samples:
          - {labels: '{alertname="QuiesceHasNoLeader"}', value: 1}
          - {labels: '{alertname="QuiesceWatchIsBroken"}', value: 1}
          - {labels: '{alertname="QuiesceWritesFail"}', value: 1}
          - {labels: '{alertname="QuiesceBindsAreRefused"}', value: 1}
          - {labels: '{alertname="QuiesceKeepsEvicting"}', value: 1}
          - {labels: '{alertname="QuiesceCannotReadObjects"}', value: 1}
