"""Lays out the generated program. Records are built from the same layout, so that the two agree."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from engine.model.record import Record
from engine.model.values import Props, Secret, Value
from engine.providers.terraform.tfstate.addresses import Declared, Module
from engine.providers.terraform.tfstate.configurations import Configuration
from engine.providers.terraform.tfstate.file import Instance
from engine.providers.terraform.tfstate.order import DependencyOrder
from engine.providers.terraform.tfstate.references import ReferenceFinder, references_in

MODULE_TYPE = "terraform:index:Module"


@dataclass(frozen=True, slots=True)
class ImportedResource:
    instance: Instance
    provider: Configuration
    record: Record
    inputs: Props
    """Values that come from other resources are replaced by references."""
    waits_for: tuple[Declared, ...]
    """Dependencies other than those references."""


@dataclass(frozen=True, slots=True)
class ProgramLayout:
    modules: tuple[Module, ...]
    """Each after its parent."""
    resources: tuple[ImportedResource, ...]
    exports: Props
    """Values that come from other resources are replaced by references."""


def lay_out(
    order: DependencyOrder,
    records: Mapping[Instance, Record],
    providers: Mapping[Instance, Configuration],
    outputs: Props,
) -> ProgramLayout:
    finder, resources = ReferenceFinder(records), []
    for instance in order.instances:
        record, needs = records[instance], set(order.needs[instance])
        inputs = {name: finder.with_references(value, name, needs) for name, value in record.inputs.items()}
        used = {name: {each.instance for each in references_in(value)} for name, value in inputs.items()}
        referred = {each for instances in used.values() for each in instances}
        waits_for = tuple(each for each in order.direct[instance] if not referred >= {*order.blocks[each]})
        everything = referred.union(*(order.blocks[each] for each in waits_for))
        record = replace(
            record,
            dependencies=tuple(sorted(records[each].urn for each in everything)),
            property_dependencies={
                name: tuple(sorted(records[each].urn for each in instances))
                for name, instances in sorted(used.items())
                if instances
            },
        )
        resources.append(ImportedResource(instance, providers[instance], record, inputs, waits_for))
    modules = dict.fromkeys(
        each.declared.module[: depth + 1]
        for each in order.instances
        for depth in range(len(each.declared.module))
    )
    # No object depends on an export, so a wrong guess there costs little.
    lenient = ReferenceFinder(records, lenient=True)
    exports = {
        name: lenient.with_references(finder.with_references(value, name, order.blocks), name, order.blocks)
        for name, value in outputs.items()
    }
    return ProgramLayout(tuple(modules), tuple(resources), exports)


def as_exported(value: Value) -> Value:
    """Return a value as a Python program would export it: numbers are doubles, and keys starting with _ are dropped."""
    if isinstance(value, Secret):
        return Secret(as_exported(value.value))
    if isinstance(value, dict):
        return {key: as_exported(item) for key, item in value.items() if not key.startswith("_")}
    if isinstance(value, list):
        return list(map(as_exported, value))
    return int(float(value)) if isinstance(value, int) and abs(value) > 2**53 else value
