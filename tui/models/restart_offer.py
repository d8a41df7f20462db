"""The workloads that this workbench's updates have left with the old values of a ConfigMap or Secret."""

from engine.api.plans import rolls, stale_workloads, with_parts
from engine.model.action import Verb
from engine.model.plan import Kind, Op, Step
from engine.model.update import ACTION_URN
from engine.model.urn import Urn
from tui.models.events import UpdateEnded
from tui.models.workbench import WorkbenchModel


class RestartOffer:
    def __init__(self, model: WorkbenchModel) -> None:
        self._model = model
        self._since: dict[Urn, int] = {}
        """For each workload, the update that changed what it reads."""
        model.events.subscribe(lambda _: self._note_update(), UpdateEnded)

    @property
    def workloads(self) -> list[Urn]:
        """Those that have been neither restarted nor rolled since. None during an update, which may roll them."""
        if not self._since or self._model.updating:
            return []
        restarted = {
            each.environment.get(ACTION_URN): each.version
            for each in reversed(self._model.stored.updates)
            if each.kind == Verb.RESTART and each.succeeded
        }
        return sorted(urn for urn, version in self._since.items() if restarted.get(urn, 0) < version)

    def dismiss(self) -> None:
        self._since.clear()

    def _note_update(self) -> None:
        run = self._model.run
        if run is None or run.result is None or run.plan.request.kind is Kind.REFRESH:
            return
        steps = with_parts(
            step
            if step.urn in run.done or not step.is_change
            else Step(Op.SAME, step.urn, step.old, step.old)
            for step in run.plan.steps
            if step.old or step.urn in run.done
        )
        for step in steps:
            if (
                step.old
                and (since := self._since.pop(step.old.urn, 0))
                and not (rolls(step) or step.is_destructive)
            ):
                self._since[step.urn] = since
        self._since |= dict.fromkeys(stale_workloads(steps), run.result.version)
