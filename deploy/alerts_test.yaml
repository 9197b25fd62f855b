# promtool test rules deploy/alerts_test.yaml
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'edgematch_fleet_connected{edge="away"}', values: 1 0x30}
      - {series: 'edgematch_fleet_changes_behind{edge="away"}', values: 3x30}
      - {series: 'edgematch_fleet_connected{edge="stuck"}', values: 1x30}
      - {series: 'edgematch_fleet_changes_behind{edge="stuck"}', values: 3x30}
      - {series: 'edgematch_fleet_connected{edge="busy"}', values: 1x30}
      - {series: 'edgematch_fleet_changes_behind{edge="busy"}', values: 2 0 1 4 0 2 0 1 0 3 1 0 2}
      - {series: 'edgematch_disk_free_bytes{instance="full"}', values: 1000000x30}
      - {series: 'edgematch_disk_free_bytes{instance="roomy"}', values: 9000000000x30}
      - {series: 'edgematch_decisions_total{instance="dirty",reason="matched"}', values: 0+10x300 3000x30}
      - {series: 'edgematch_decisions_total{instance="dirty",reason="no_match"}', values: 0x300 0+5x30}
      - {series: 'edgematch_decisions_total{instance="usual",reason="matched"}', values: 0+10x331}
      - {series: 'edgematch_decisions_total{instance="usual",reason="no_match"}', values: 0+2x331}
    promql_expr_test:
      - expr: count by (alertname, edge, instance) (ALERTS{alertstate="firing"})
        eval_time: 12m
        exp_samples:
          - {labels: '{alertname="EdgeOffline", edge="away"}', value: 1}
          - {labels: '{alertname="EdgeBehind", edge="stuck"}', value: 1}
          - {labels: '{alertname="EdgeShortOfDisk", instance="full"}', value: 1}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 330m
        exp_samples:
          - {labels: '{alertname="EdgeRejectingUnusually", instance="dirty"}', value: 1}
