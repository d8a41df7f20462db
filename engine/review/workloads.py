"""Which workloads get new pods in a plan, and which keep pods that have read a changed ConfigMap or Secret."""

from collections import defaultdict
from collections.abc import Sequence

from engine.model.action import Verb
from engine.model.paths import overlaps, value_at
from engine.model.plan import Op, Step
from engine.model.urn import Urn
from engine.model.values import reveal
from engine.planning.config_uses import changed_keys, config_uses

_WORKLOADS = {f"kubernetes:apps/v1:{kind}" for kind in Verb.RESTART.kinds}
_CONFIGS = {"kubernetes:core/v1:ConfigMap", "kubernetes:core/v1:Secret"}
_TEMPLATE = ("spec", "template")


def rolls(step: Step) -> bool:
    """Whether a Kubernetes workload gets new pods in place of running ones."""
    if not (step.is_change and step.old and step.new and step.urn.type.removesuffix("Patch") in _WORKLOADS):
        return False
    old, new = step.old.inputs, step.new.inputs
    if value_at(new, ("spec", "replicas")) == 0:
        return False
    if step.op is Op.REPLACE:
        return not step.delete_first
    is_held = value_at(new, ("spec", "paused")) is True
    if is_held or value_at(new, ("spec", "updateStrategy", "type")) == "OnDelete":
        return False
    is_resumed = value_at(old, ("spec", "paused")) is True
    return is_resumed or any(overlaps(_TEMPLATE, path) for path in step.changed)


def stale_workloads(steps: Sequence[Step]) -> tuple[Urn, ...]:
    """`steps` include the unchanged ones, and those of parts."""
    configs = [step for step in steps if step.new and step.urn.type.removesuffix("Patch") in _CONFIGS]
    changed: dict[str, list[Step]] = defaultdict(list)
    for step in filter(_changes_data_in_place, configs):
        changed[_identity(step)[1].rpartition("/")[0]].append(step)
    if not changed:
        return ()
    providers = {step.urn: step.record.provider for step in steps if step.record.provider}

    def provider_of(step: Step) -> Urn | None:
        found = step.record.provider or providers.get(step.record.parent or step.urn)
        return found.urn if found else None

    declared = {(provider_of(step), _identity(step)) for step in configs}

    def may_read(workload: Step, config: Step) -> bool:
        """Two providers may reach one cluster. They don't if each has its own object of that name."""
        own = provider_of(workload)
        return own == provider_of(config) or (own, _identity(config)) not in declared

    workloads = [step for step in steps if step.urn.type.removesuffix("Patch") in _WORKLOADS]
    rolled_by_patch = {
        _identity(step) for step in workloads if step.urn.kind.endswith("Patch") and rolls(step)
    }
    stale = []
    for step in filter(_keeps_pods, workloads):
        nearby = changed.get(_identity(step)[1].rpartition("/")[0], ())
        if not nearby or _identity(step) in rolled_by_patch:
            continue
        pod = reveal(value_at(step.record.inputs, (*_TEMPLATE, "spec")))
        if any(_reads(pod, config) for config in nearby if may_read(step, config)):
            stale.append(step.urn)
    return tuple(sorted(stale))


def _identity(step: Step) -> tuple[str, str]:
    return step.urn.kind.removesuffix("Patch"), step.record.id


def _changes_data_in_place(step: Step) -> bool:
    """A replacement under the same name counts too, as that of an immutable ConfigMap."""
    keeps_name = step.op is Op.UPDATE or (
        step.op is Op.REPLACE and step.old and step.old.id == step.record.id
    )
    return bool(keeps_name) and changed_keys(step.changed) != set()


def _keeps_pods(step: Step) -> bool:
    if step.op not in (Op.SAME, Op.UPDATE) or step.record.external or rolls(step):
        return False
    return all(each and value_at(each.inputs, ("spec", "replicas")) != 0 for each in (step.old, step.new))


def _reads(pod: object, config: Step) -> bool:
    kind, id_ = _identity(config)
    return any(config_uses(pod, kind, id_.rpartition("/")[2], changed_keys(config.changed)))
