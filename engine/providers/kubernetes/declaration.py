"""The Python code that declares an imported object."""

from engine.model.record import Record
from engine.providers.base.declaration import typed_declaration, untyped_declaration
from engine.providers.kubernetes.manifest import Address


def python_declaration(record: Record) -> str:
    address, fields = Address.of(record), dict(record.inputs)
    if address.built_in_kind:
        module = address.group.partition(".")[0] or "core"
        del fields["apiVersion"], fields["kind"]
        return typed_declaration(
            record, f"{module}.{address.api_version.rpartition('/')[2]}.{address.kind}", fields
        )
    if others := sorted(fields.keys() - {"apiVersion", "kind", "metadata", "spec"}):
        return untyped_declaration(
            record, f"kubernetes.apiextensions.CustomResource has no argument for {others[0]}."
        )
    return typed_declaration(record, "apiextensions.CustomResource", fields)
