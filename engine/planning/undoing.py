"""Which steps of a plan change again what an earlier update changed."""

from collections.abc import Iterable, Iterator

from engine.model.paths import overlaps, value_at
from engine.model.plan import Op, Step
from engine.model.values import has_secret, has_unknown

_OPPOSITES = {(Op.CREATE, Op.DELETE), (Op.DELETE, Op.CREATE)}


def changed_again(earlier: Iterable[Step], planned: Iterable[Step]) -> Iterator[tuple[Step, bool]]:
    """List those steps of `planned`, each with whether it may bring back what was there before `earlier`."""
    done = {step.key: step for step in earlier if step.is_change and step.op is not Op.DELETE_REPLACED}
    for step in planned:
        past = done.get(step.old.urn if step.old else step.urn)
        if past is None or step.key != step.urn or not step.is_change or not step.record.custom:
            continue
        if (past.op, step.op) in _OPPOSITES:
            yield step, True
        elif past.old and step.new:
            paths = [
                max(one, other, key=len)
                for one in past.changed
                for other in step.changed
                if overlaps(one, other)
            ]
            values = [[value_at(past.old.inputs, path), value_at(step.new.inputs, path)] for path in paths]
            if values:
                # Secrets are not compared, so that the answer tells nothing about them.
                yield (
                    step,
                    any(has_secret(each) or has_unknown(each) or each[0] == each[1] for each in values),
                )
