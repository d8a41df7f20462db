"""Compares two stacks of a project: their config, their outputs and the inputs of their resources."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from engine.model.comparison import Comparison, ConfigValue, Noise, Place, Section, Verdict, config_name
from engine.model.paths import PropertyPath
from engine.model.plan import Op, Step
from engine.model.record import Record, Snapshot
from engine.model.urn import Urn
from engine.model.values import ABSENT, Props, Value, has_secret
from engine.planning.diff import changed_paths
from engine.review.build import review_steps
from engine.review.changes import MASKED, without_secrets
from engine.review.folding import ValueComparer
from engine.review.noise import Counterparts
from engine.review.pairing import pair_resources

_OPTIONS = "(options)"


@dataclass(frozen=True, slots=True)
class ComparedStack:
    """One side of a comparison. A secret that could not be decrypted is `Secret(MASK)`."""

    name: str
    config: Props
    snapshot: Snapshot

    @property
    def records(self) -> list[Record]:
        """Default providers are left out, since they only repeat the config."""
        return [
            each
            for each in self.snapshot.records
            if not (each.pending_delete or each.urn.is_root or each.urn.is_default_provider)
        ]


def compare_stacks(project: str, source: ComparedStack, target: ComparedStack) -> Comparison:
    pairs, counterparts = pair_resources(source.records, target.records, (source.name, target.name))
    of_config = ValueComparer(counterparts, Place(Section.CONFIG), referred=())
    config = tuple(_config_values(of_config, project, source, target))
    of_outputs = ValueComparer(counterparts, Place(Section.OUTPUTS))
    outputs = of_outputs.fold(source.snapshot.outputs, target.snapshot.outputs)
    root = Record(Urn.root(target.name, project))
    steps, comparers = [Step(Op.SAME, root.urn, root, root)], [of_config, of_outputs]
    for one, other in pairs:
        if one and other:
            comparers.append(_comparer(counterparts, other))
            steps.append(_step(comparers[-1], one, other))
        elif one:
            steps.append(Step(Op.DELETE, one.urn, _with_inputs(one, without_secrets(_compared(one)))))
        elif other:
            steps.append(
                Step(Op.CREATE, other.urn, None, _with_inputs(other, without_secrets(_compared(other))))
            )
    return Comparison(
        project,
        source.name,
        target.name,
        config,
        # No object changes, so the review must find neither a loss nor an effect.
        review_steps(steps, *outputs, is_state_only=True),
        tuple(step for step in steps if step.is_change),
        tuple(each for comparer in comparers for each in comparer.folded),
        tuple(each for comparer in comparers for each in comparer.secrets),
        tuple(each.name for each in (source, target) if not each.snapshot.records),
    )


def _comparer(counterparts: Counterparts, record: Record) -> ValueComparer:
    return ValueComparer(counterparts, Place(Section.RESOURCES, urn=record.urn), set(record.needs()))


def _step(comparer: ValueComparer, source: Record, target: Record) -> Step:
    if source.urn.name != target.urn.name and not comparer.is_noise(source.urn.name, target.urn.name, ()):
        # They were paired by their own namespaces, which are not the usual counterparts.
        comparer.note(Noise.NAMESPACE, source.urn.name, target.urn.name, ())
    old, new = comparer.fold(_compared(source), _compared(target))
    changed = tuple(dict.fromkeys(path[:1] for path in changed_paths(old, new)))
    op = Op.UPDATE if changed else Op.SAME
    return Step(op, target.urn, _with_inputs(target, old), _with_inputs(target, new), changed=changed)


def _compared(record: Record) -> Props:
    """What is compared of a resource: its inputs, the options that guard it, and the id of one that is only read."""
    options = {
        "protect": record.protect,
        "retainOnDelete": record.retain_on_delete,
        "id": record.external and record.id,
    }
    inputs = {key: value for key, value in record.inputs.items() if key != "__defaults"}
    given = {name: value for name, value in options.items() if value}
    return inputs | {_OPTIONS: given} if given else inputs


def _with_inputs(record: Record, inputs: Props) -> Record:
    """Copy a record without its outputs, which may hold secrets, and parts that have been paired already."""
    return Record(record.urn, record.custom, inputs=inputs, parent=record.parent)


def _config_values(
    comparer: ValueComparer, project: str, source: ComparedStack, target: ComparedStack
) -> Iterator[ConfigValue]:
    for path, one, other in _config_leaves(source.config, target.config, ()):
        known, one_sided = len(comparer.secrets), comparer.one_sided_secrets
        differs = changed_paths(*comparer.fold(one, other, path))
        verdicts = {each.verdict for each in comparer.secrets[known:]}
        if not differs and not verdicts:
            continue
        verdict = Verdict.NOT_COMPARED if Verdict.NOT_COMPARED in verdicts else Verdict.SAME
        value = ConfigValue(
            path,
            config_name(path, project),
            without_secrets(one),
            without_secrets(other),
            Verdict.DIFFERS if differs else verdict,
        )
        if comparer.one_sided_secrets > one_sided:
            # The plain value beside the verdict would tell what the secret is, or what it is not.
            holders = [each.name for each, side in ((source, one), (target, other)) if has_secret(side)]
            only_in = holders[0] if len(holders) == 1 else ""
            value = replace(value, source=MASKED, target=MASKED, secret_only_in=only_in)
        yield value


def _config_leaves(
    source: Value, target: Value, path: PropertyPath
) -> Iterator[tuple[PropertyPath, Value, Value]]:
    """Split maps into values that can be copied alone. A map that only the target has is removed as a whole."""
    if isinstance(source, dict) and (isinstance(target, dict) or (source and target is ABSENT)):
        others = {} if target is ABSENT else target
        for key in sorted(source | others):
            yield from _config_leaves(source.get(key, ABSENT), others.get(key, ABSENT), (*path, key))
    else:
        yield path, source, target
