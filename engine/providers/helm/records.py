"""What the state keeps of a release."""

from collections.abc import Sequence
from dataclasses import replace

from engine.model.parts import PARTS, Part, parts_of
from engine.model.plan import RESOLVED
from engine.model.record import Record
from engine.model.values import Props, carry_secrets, conceal, has_secret, reveal
from engine.providers.helm.cli import Helm
from engine.providers.helm.installed import InstalledRelease, look_up
from engine.providers.helm.spec import Spec, spelled_out
from engine.providers.kubernetes.manifest import field


def address_of(record: Record) -> Props:
    namespace, _, name = record.id.rpartition("/")
    return {"name": name, "namespace": namespace}


def mark_of(record: Record) -> str:
    return str(field(record.outputs, RESOLVED, "mark") or "")


def is_the_same(record: Record, live: InstalledRelease) -> bool:
    return mark_of(record) in ("", live.mark)


def marked_values(live: InstalledRelease, *records: Record) -> Props:
    values = live.values
    for source in (side.get("values") for record in records for side in (record.inputs, record.outputs)):
        values = carry_secrets(values, source)
    return values


def expected_outputs(spec: Spec, mark: str, old: Record | None) -> Props:
    """Return the outputs that are known before helm runs.

    Pulumi's provider reads `__inputs`, which must be secret. It is left out where it alone would need a passphrase.
    """
    inputs = spelled_out(spec.inputs)
    has_copy = has_secret(inputs) or (old is not None and "__inputs" in old.outputs)
    return inputs | {RESOLVED: {"mark": mark}} | ({"__inputs": conceal(inputs)} if has_copy else {})


def found_outputs(
    spec: Spec, live: InstalledRelease, values: Props, parts: Sequence[Part], old: Record | None
) -> Props:
    found = {"status": live.status, "resourceNames": live.resource_names, PARTS: listed(parts)}
    return expected_outputs(spec, live.mark, old) | found | ({"values": values} if reveal(values) else {})


def listed(parts: Sequence[Part]) -> list[Props]:
    return [part.as_value() for part in parts]


def parts_in(record: Record, outputs: Props, name: str) -> list[Part]:
    return parts_of(replace(record, outputs=outputs), name)


async def look_up_for(helm: Helm, spec: Spec, record: Record | None) -> InstalledRelease | None:
    return await look_up(helm, spec.namespace, spec.name, mark_of(record) if record else "")
