# Prometheus alert rules. The first group needs only the controller to be scraped.
groups:
  - name: edgematch-controller
    rules:
      - alert: EdgeOffline
        expr: max by (edge) (edgematch_fleet_connected) == 0
        for: 5m
        annotations:
          summary: "{{ $labels.edge }} is offline, and hears of no suspension until it is back."
      - alert: EdgeBehind
        # The least over a window: a busy edge is often a little behind, but never for long.
        expr: >-
          (min by (edge) (min_over_time(edgematch_fleet_changes_behind[5m])) > 0
          or min by (edge) (min_over_time(edgematch_fleet_records_waiting[5m])) > 100)
          and max by (edge) (edgematch_fleet_connected) == 1
        for: 5m
        annotations:
          summary: "{{ $labels.edge }} is connected but is not catching up."
      - alert: EdgeUnhealthy
        expr: max by (edge) (edgematch_fleet_healthy) == 0
        for: 2m
        annotations:
          summary: "{{ $labels.edge }} has a problem; `edgematch sync status` says what."
      - alert: ErasureStuck
        expr: max(edgematch_erasure_pending) == 1
        for: 30m
        annotations:
          summary: The controller cannot finish an erasure.

  - name: edgematch-edge
    rules:
      - alert: EdgeShortOfDisk
        expr: edgematch_disk_free_bytes < 500e6 or edgematch_journal_writable == 0
        for: 2m
        annotations:
          summary: "{{ $labels.instance }} is short of disk; with none it accepts nobody."
      - alert: EdgeNearOfflineLimit
        expr: edgematch_cache_age_seconds > edgematch_offline_limit_seconds / 2
        annotations:
          summary: "{{ $labels.instance }} has used half of its offline limit."
      - alert: EdgeRejectingUnusually
        # At least ten rejections, and a share 20 points above this edge's own over the last week.
        expr: >-
          sum by (instance) (increase(edgematch_decisions_total{reason!="matched"}[30m])) >= 10
          and sum by (instance) (increase(edgematch_decisions_total{reason!="matched"}[30m]))
          / sum by (instance) (increase(edgematch_decisions_total[30m]))
          > 0.2 + sum by (instance) (increase(edgematch_decisions_total{reason!="matched"}[7d]))
          / sum by (instance) (increase(edgematch_decisions_total[7d]))
        annotations:
          summary: "{{ $labels.instance }} rejects far more than it usually does."
