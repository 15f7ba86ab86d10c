# For `promtool test rules`.
rule_files: [../../packaging/monitoring/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy pair is quiet, though the standby holds old problems
    interval: 1m
    input_series:
      - {series: 'up{job="rsm", instance="a"}', values: 1+0x60}
      - {series: 'up{job="rsm", instance="b"}', values: 1+0x60}
      - {series: 'up{job="node", instance="c"}', values: 0+0x60}
      - {series: 'rsm_role{job="rsm", instance="a", role="master"}', values: 1+0x60}
      - {series: 'rsm_role{job="rsm", instance="b", role="master"}', values: 0+0x60}
      - {series: 'rsm_other_managers{job="rsm", instance="a"}', values: 1+0x60}
      - {series: 'rsm_last_sweep_whole{job="rsm", instance="a"}', values: 1+0x60}
      - {series: 'rsm_last_sweep_whole{job="rsm", instance="b"}', values: 0+0x60}
      - {series: 'rsm_problems{job="rsm", instance="a", kind="missing"}', values: 0 0 1 0+0x57}
      - {series: 'rsm_problems{job="rsm", instance="b", kind="missing"}', values: 3+0x60}
      - {series: 'rsm_dropped_total{job="rsm", instance="a", reason="stale"}', values: 0+5x60}
    promql_expr_test:
      - {expr: 'last_over_time(ALERTS{alertstate="firing"}[1h])', eval_time: 59m, exp_samples: []}

  - name: every manager is gone, and its target too
    interval: 1m
    input_series:
      - {series: 'rsm_build_info{job="ib", instance="a"}', values: 1+0x4 stale}
      - {series: 'rsm_role{job="ib", instance="a", role="master"}', values: 1+0x4 stale}
    alert_rule_test:
      - {alertname: RsmNoMaster, eval_time: 4m, exp_alerts: []}
      - alertname: RsmNoMaster
        eval_time: 7m
        exp_alerts:
          - exp_labels: {job: ib, severity: critical}
            exp_annotations: &no_master
              summary: No manager is master. No fault is repaired, and no host can join.

  - name: no manager was ever seen
    interval: 1m
    alert_rule_test:
      - alertname: RsmNoMaster
        eval_time: 2m
        exp_alerts: [{exp_labels: {severity: critical}, exp_annotations: *no_master}]

  - name: one subnet of two has lost its only manager
    interval: 1m
    input_series:
      - {series: 'up{job="rsm-storage", instance="a"}', values: 0+0x10}
      - {series: 'up{job="rsm-compute", instance="b"}', values: 1+0x10}
      - {series: 'rsm_role{job="rsm-compute", instance="b", role="master"}', values: 1+0x10}
    alert_rule_test:
      - alertname: RsmNoMaster
        eval_time: 2m
        exp_alerts: [{exp_labels: {job: rsm-storage, severity: critical}, exp_annotations: *no_master}]
      - alertname: RsmManagerDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: rsm-storage, instance: a, severity: warning}
            exp_annotations: {summary: The manager does not answer.}

  - name: two masters, of which one is in trouble, and a standby with a refused reload
    interval: 1m
    input_series:
      - {series: 'rsm_role{job="rsm", instance="a", role="master"}', values: 1+0x40}
      - {series: 'rsm_role{job="rsm", instance="b", role="master"}', values: 1+0x40}
      - {series: 'rsm_role{job="rsm", instance="c", role="master"}', values: 0+0x40}
      - {series: 'rsm_other_managers{job="rsm", instance="a"}', values: 0+0x40}
      - {series: 'rsm_last_sweep_whole{job="rsm", instance="a"}', values: 0+0x40}
      - {series: 'rsm_problems{job="rsm", instance="a", kind="missing"}', values: 16+0x40}
      - {series: 'rsm_problems{job="rsm", instance="c", kind="refused_reload"}', values: 1+0x40}
      - {series: 'rsm_dropped_total{job="rsm", instance="a", reason="queue_full"}', values: 0+600x40}
    alert_rule_test:
      - alertname: RsmSeveralMasters
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: rsm, severity: critical}
            exp_annotations:
              summary: Several managers are master. The subnet is split, or their sm_key differs.
      - alertname: RsmNoStandby
        eval_time: 31m
        exp_alerts:
          - exp_labels: {job: rsm, instance: a, severity: info}
            exp_annotations: {summary: No other manager could take over.}
      - alertname: RsmSubnetIncomplete
        eval_time: 6m
        exp_alerts:
          - exp_labels: {job: rsm, instance: a, severity: critical}
            exp_annotations: {summary: Some ports could not be set up. Run rsm doctor.}
      - alertname: RsmProblem
        eval_time: 3m
        exp_alerts:
          - exp_labels: {job: rsm, instance: a, kind: missing, severity: warning}
            exp_annotations: {summary: "Problems of the kind missing: 16. Run rsm doctor."}
          - exp_labels: {job: rsm, instance: c, kind: refused_reload, severity: warning}
            exp_annotations: {summary: "Problems of the kind refused_reload: 1. Run rsm doctor."}
      - alertname: RsmSaOverloaded
        eval_time: 15m
        exp_alerts:
          - exp_labels: {job: rsm, instance: a, severity: warning}
            exp_annotations:
              summary: The SA is shedding requests, so connections are slow to start.
