"""The order in which a program declares a state's resources, and what each waits for."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from engine.model.errors import StackdeckError
from engine.providers.terraform.tfstate.addresses import Declared, Module
from engine.providers.terraform.tfstate.file import Instance


@dataclass(frozen=True, slots=True)
class DependencyOrder:
    instances: tuple[Instance, ...]
    """In dependency order. Instances of one block are adjacent, and deposed ones come last."""
    blocks: dict[Declared, list[Instance]]
    """The instances of each block, without deposed ones."""
    needs: dict[Instance, tuple[Declared, ...]]
    direct: dict[Instance, tuple[Declared, ...]]
    """`needs` without the dependencies that others imply."""


def dependency_order(instances: Sequence[Instance]) -> DependencyOrder:
    blocks: dict[Declared, list[Instance]] = defaultdict(list)
    for instance in (each for each in instances if not each.deposed):
        blocks[instance.declared].append(instance)
    by_source = defaultdict(list)
    for block in blocks:
        by_source[block.in_source].append(block)
    needs = {
        instance: tuple(
            block
            for source in dict.fromkeys(each.in_source for each in instance.dependencies)
            for block in by_source[source]
            if block != instance.declared and _can_refer(block.module, instance.declared.module)
        )
        for instance in instances
    }
    graph = {block: [need for each in members for need in needs[each]] for block, members in blocks.items()}
    try:
        ordered = list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise StackdeckError(
            f"these depend on each other in the state: {', '.join(map(str, error.args[1][1:]))}",
            hint="Run `terraform apply` once more, which records the current dependencies.",
        ) from None
    implied = {block: {need for each in members for need in needs[each]} for block, members in blocks.items()}
    direct = {}
    for instance, own in needs.items():
        indirect = {each for block in own for each in implied[block]}
        direct[instance] = tuple(block for block in own if block not in indirect)
    current = (each for block in ordered for each in blocks[block])
    return DependencyOrder(
        (*current, *(each for each in instances if each.deposed)), dict(blocks), needs, direct
    )


def _can_refer(one: Module, other: Module) -> bool:
    """Whether a reference is possible. Different instances of one module can't refer to each other."""
    for mine, theirs in zip(one, other, strict=False):
        if mine != theirs:
            return mine.name != theirs.name
    return True
