apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {name: machinelog, namespace: machinelog}
spec:
  groups:
    - name: machinelog
      rules:
        - alert: MachinelogNoLeader
          expr: absent(machinelog_leader == 1)
          for: 5m
          labels: {severity: critical}
          annotations: {summary: "No machinelog is writing the log."}
        - alert: MachinelogFinding
          expr: max by (code) (machinelog_findings{severity="error"}) > 0
          for: 5m
          labels: {severity: warning}
          annotations: {summary: "{{ $labels.code }}: run machinelog diagnose."}
        - alert: MachinelogCredentialsRefused
          expr: max(machinelog_findings{code="CredentialsRefused"}) > 0
          for: 10m
          labels: {severity: critical}
          annotations: {summary: "AWS refuses machinelog's credentials: run machinelog diagnose."}
        - alert: MachinelogHealthCheckRestricted
          expr: max by (name) (machinelog_health_check_restricted) > 0
          for: 30m
          labels: {severity: warning}
          annotations: {summary: "MachineHealthCheck {{ $labels.name }} is past maxUnhealthy, and replaces nothing."}
        - alert: MachinelogMachinesNotRunning
          expr: max(sum by (pod) (machinelog_machines{state!~"Running.Ready|Deleting.*"}) / sum by (pod) (machinelog_machines)) > 0.25
          for: 30m
          labels: {severity: critical}
          annotations: {summary: "Over a quarter of the Machines have no Ready Node."}
        - alert: MachinelogMachineSlow
          expr: max by (state) (machinelog_state_seconds{state!~"Running.Ready|Running.Unseen|Failed"}) > 3600
          for: 5m
          labels: {severity: warning}
          annotations: {summary: "A Machine has been in {{ $labels.state }} for over an hour."}
        - alert: MachinelogEffectErrors
          expr: sum by (effect, code) (rate(machinelog_effect_errors_total{code!~"PodsLeaving|VolumesAttached"}[10m])) > 0
          for: 30m
          labels: {severity: warning}
          annotations: {summary: "{{ $labels.effect }} keeps failing with {{ $labels.code }}."}
        - alert: MachinelogRolloutStalled
          expr: max(machinelog_findings{code="RolloutStalled"}) > 0
          for: 10m
          labels: {severity: warning}
          annotations: {summary: "A rollout has stopped. `machinelog diagnose` says why."}
        - alert: MachinelogLogBehind
          expr: machinelog_log_lag > 1000 or machinelog_log_up == 0
          for: 5m
          labels: {severity: critical}
          annotations: {summary: "NATS does not keep up, or takes no records."}
        - alert: MachinelogViewLost
          expr: machinelog_source_up{kind=~"Machine|Node"} == 0 and on (pod) machinelog_leader == 1
          for: 10m
          labels: {severity: critical}
          annotations: {summary: "The view of {{ $labels.kind }} objects is incomplete."}
        - alert: MachinelogBraked
          expr: max(machinelog_paused + machinelog_removals_limited) > 0
          for: 30m
          labels: {severity: warning}
          annotations: {summary: "machinelog is paused, or at its limit of removals."}
