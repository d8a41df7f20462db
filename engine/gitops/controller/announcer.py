"""Reports what happens to a Stack through events, the log, metrics and the webhook."""

import logging
from datetime import UTC, datetime
from typing import Any

import kopf
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from engine.gitops.controller.decisions import INVALID, BlockRun
from engine.gitops.controller.statuses import describe_report
from engine.gitops.controller.webhook import Webhook
from engine.gitops.messages import RunOutcome, RunReport
from engine.gitops.resource import StackObject

_log = logging.getLogger(__name__)

_BUCKETS = 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800, 3600


class Announcer:
    def __init__(self, webhook: Webhook | None) -> None:
        self.metrics = CollectorRegistry()
        self._webhook = webhook
        ProcessCollector(registry=self.metrics)
        self._runs = Counter("stackdeck_runs", "Runs that ended.", ["outcome"], registry=self.metrics)
        self._seconds = Histogram(
            "stackdeck_run_duration_seconds", "How long runs took.", buckets=_BUCKETS, registry=self.metrics
        )
        self._gauges = [
            Gauge(f"stackdeck_stack_{name}", about, ["namespace", "name"], registry=self.metrics)
            for name, about in (
                ("ready", "Whether the Stack is ready."),
                ("plan_pending", "Whether a plan awaits approval."),
                ("failures", "Runs that failed in a row."),
            )
        ]

    def seen(self, stack: StackObject) -> None:
        for gauge, value in zip(
            self._gauges, (stack.is_ready, bool(stack.pending), stack.failures), strict=True
        ):
            gauge.labels(stack.namespace, stack.name).set(value)

    def gone(self, stack: StackObject) -> None:
        for gauge in self._gauges:
            gauge.remove(stack.namespace, stack.name)

    def blocked(self, stack: StackObject, block: BlockRun) -> None:
        _event(stack, block.reason, block.message, is_warning=block.reason == INVALID)

    def applying(self, stack: StackObject, report: RunReport) -> None:
        _event(stack, report.outcome, describe_report(report))

    def ended(self, before: StackObject, report: RunReport) -> None:
        """Report the end of a run. One with the same result as the last only updates the metrics."""
        now, outcome = datetime.now(UTC), report.outcome
        self._runs.labels(outcome).inc()
        self._seconds.observe((now - datetime.fromisoformat(before.run["started"])).total_seconds())
        is_new_plan = outcome is RunOutcome.PENDING and report.plan != before.pending
        if report.recovered:
            _event(before, "Recovered", f"An update was interrupted: {report.recovered}.", is_warning=True)
        if report.drift and (is_new_plan or report.began_update):
            _event(before, "DriftDetected", f"Drift in {report.drift}.", is_warning=True)
        if is_new_plan or report.began_update or outcome.is_failure or outcome is RunOutcome.DESTROYED:
            _event(before, outcome, describe_report(report), is_warning=outcome.is_failure)
        if self._webhook and (is_new_plan or report.began_update):
            self._webhook.send(
                {
                    "event": "plan-pending" if is_new_plan else "update-ended",
                    "id": report.run,
                    "time": now.isoformat(timespec="seconds"),
                    "namespace": before.namespace,
                    "name": before.name,
                    "reason": outcome,
                    "message": describe_report(report),
                    "plan": report.plan,
                    "summary": report.summary,
                    "revision": report.revision,
                }
            )


def _event(stack: StackObject, reason: str, message: str, *, is_warning: bool = False) -> None:
    body: Any = stack.body
    _log.log(logging.WARNING if is_warning else logging.INFO, "%s: %s: %s", stack.label, reason, message)
    kopf.event(body, type="Warning" if is_warning else "Normal", reason=str(reason), message=message)
