# Prometheus alerts for rsm. Give each subnet a scrape job of its own, whose name begins with "rsm".
groups:
  - name: rsm
    rules:
      # A manager that is gone gives no series, so the subnet is known by its targets or by its past.
      - alert: RsmNoMaster
        expr: |
          (
            group by (job) (up{job=~"rsm.*"} or last_over_time(rsm_build_info[1d]))
            unless on (job) rsm_role{role="master"} == 1
          )
          or on () absent(rsm_role{role="master"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No manager is master. No fault is repaired, and no host can join.

      - alert: RsmSeveralMasters
        expr: sum by (job) (rsm_role{role="master"}) > 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: Several managers are master. The subnet is split, or their sm_key differs.

      - alert: RsmManagerDown
        expr: up{job=~"rsm.*"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The manager does not answer.

      - alert: RsmNoStandby
        expr: rsm_other_managers == 0 and on (job, instance) rsm_role{role="master"} == 1
        for: 30m
        labels: {severity: info}
        annotations:
          summary: No other manager could take over.

      - alert: RsmSubnetIncomplete
        expr: rsm_last_sweep_whole == 0 and on (job, instance) rsm_role{role="master"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Some ports could not be set up. Run rsm doctor.

      # A standby's problems in the fabric are old, but those of its own host are not.
      - alert: RsmProblem
        expr: |
          (rsm_problems > 0 and on (job, instance) rsm_role{role="master"} == 1)
          or rsm_problems{kind=~"local_link_down|port_lost|state_not_stored|refused_reload|restart_needed|plugin"} > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Problems of the kind {{ $labels.kind }}: {{ $value }}. Run rsm doctor."

      - alert: RsmSaOverloaded
        expr: sum by (job, instance) (rate(rsm_dropped_total{reason=~"over_share|queue_full|stale"}[5m])) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The SA is shedding requests, so connections are slow to start.
