"""A whole run, alone or as one of a series."""

from playground.analysis.findings import findings_of
from playground.engine.checking import check_spec
from playground.engine.running import execute
from playground.events import Finished, Monitor
from playground.spec import Spec
from playground.trace import Trace


def run(spec: Spec, monitor: Monitor) -> Trace:
    prepared = execute(spec, monitor)
    trace = prepared.trace
    if spec.check and not trace.cancelled:
        trace.checks = check_spec(prepared, monitor)
        trace.findings = findings_of(trace)
    return trace


def run_in_series(spec: Spec, monitor: Monitor) -> Trace:
    """Its steps are not reported. Its trace is, so that it can be saved."""
    trace = run(spec, monitor.quiet())
    if not trace.cancelled or trace.rows[0].nodes:
        monitor.emit(Finished(trace))
    return trace
