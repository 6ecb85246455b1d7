"""The daemon's Prometheus metrics. Their names are public."""

from prometheus_client import Counter, Gauge

RECORDS = Counter("machinelog_records", "Records written to the log", ["type"])
LOG_SEQ = Gauge("machinelog_log_seq", "The last record that this process has applied")
LEADER = Gauge("machinelog_leader", "1 while this process writes the log")
MACHINES = Gauge("machinelog_machines", "Machines in each state of the chart", ["state"])
OVERDUE = Gauge("machinelog_machines_overdue", "Machines past the deadline of their state", ["state"])
FINDINGS = Gauge("machinelog_findings", "What `machinelog diagnose` would report", ["code", "severity"])
UNDONE = Gauge("machinelog_undone", "What a duty that is off would have done, and nobody did", ["duty"])
SOURCE_UP = Gauge("machinelog_source_up", "1 while our view of a kind is complete", ["kind"])
EFFECT_ERRORS = Counter("machinelog_effect_errors", "Failed attempts at an effect", ["effect", "code"])
AWS_CALLS = Counter("machinelog_aws_calls", "Calls made to AWS", ["operation"])
