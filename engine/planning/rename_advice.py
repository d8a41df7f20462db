"""The words for a set of renames, and the alias that makes them in every stack."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from engine.model.goal import Goal
from engine.model.plan import Rename
from engine.model.urn import Urn
from engine.planning.aliases import former_urns

_UNDER, _OUT, _RENAMED = "moved under", "moved out of", "renamed"


def describe_renames(renames: Sequence[Rename]) -> str:
    """Say what was moved or renamed: `70 resources moved under 10 components`. Empty if nothing was."""
    if len(renames) == 1:
        return _describe_one(renames[0])
    by_new = {each.new: each for each in renames}
    groups = defaultdict(list)
    for rename in renames:
        # A child that goes along with its parent counts as that does.
        while rename.new_parent in by_new and by_new[rename.new_parent].old == rename.old_parent:
            rename = by_new[rename.new_parent]
        groups[_verb(rename)].append(rename)
    phrases: list[str] = []
    for verb in (each for each in (_UNDER, _OUT, _RENAMED) if each in groups):
        count = len(groups[verb])
        subject = str(count) if phrases else f"{count:,} resource{'' if count == 1 else 's'}"
        if verb == _RENAMED:
            phrases.append(f"{subject} {'was' if count == 1 else 'were'} renamed")
        else:
            phrases.append(f"{subject} {verb} {_parents(groups[verb])}")
    return " and ".join([", ".join(phrases[:-1]), phrases[-1]] if len(phrases) > 1 else phrases)


def _describe_one(rename: Rename) -> str:
    old, new, verb = rename.old, rename.new, _verb(rename)
    if verb != _RENAMED:
        moved = f"{old.label} {verb} {_parents([rename])}"
        return moved if old.name == new.name else f'{moved} and was renamed to "{new.name}"'
    if old.type != new.type:
        return f'{old.label} became the {new.type} "{new.name}"'
    return f'{old.label} was renamed to "{new.name}"'


def _verb(rename: Rename) -> str:
    if _parent_type(rename.old) == _parent_type(rename.new):
        return _RENAMED
    return _UNDER if _parent_type(rename.new) else _OUT


def _parents(renames: Sequence[Rename]) -> str:
    parents = {each.new_parent or each.old_parent for each in renames}
    if len(parents) == 1:
        [parent] = parents
        return parent.label if parent else "a parent"
    return (
        f"{len(parents):,} {'parents' if any(each.has_custom_parent for each in renames) else 'components'}"
    )


def _parent_type(urn: Urn) -> str:
    return urn.qualified_type.rpartition("$")[0]


class _Alias(NamedTuple):
    """What was different before. Only a parent's type is part of its child's URN, and the root's is empty."""

    name: str | None
    type: str | None
    parent_type: str | None


def alias_advice(renames: Sequence[Rename], runtime: str) -> str:
    """Say which `aliases` option to add, in the project's language. It names no stack."""
    olds = {each.new: each.old for each in renames}
    aliases = {each.new: _alias_for(each) for each in renames if not _is_inherited(each, olds)}
    [(alias, count)] = Counter(aliases.values()).most_common(1)
    spellings = {
        "nodejs": _in_javascript,
        "bun": _in_javascript,
        "go": _in_go,
        "yaml": _in_yaml,
        "java": _in_java,
    }
    option = spellings.get(runtime, _in_python)(alias)
    example = next(urn for urn, each in aliases.items() if each == alias)
    if count < len(aliases):
        return f"give each an alias, as for {example.label}: {option}"
    if count > 1:
        subject = "each" if count == len(renames) else f"each of the {count:,} outermost"
    else:
        subject = "it" if len(renames) == 1 else example.label
    return f"give {subject} the option {option}"


def _is_inherited(rename: Rename, olds: dict[Urn, Urn]) -> bool:
    """Whether an alias on its parent is enough."""
    new, parent = rename.new, rename.new_parent
    if parent is None or parent not in olds:
        return False
    return rename.old in former_urns(Goal(new.type, new.name, parent=parent), new, [olds[parent]])


def _alias_for(rename: Rename) -> _Alias:
    before, after = ((urn.name, urn.type, _parent_type(urn)) for urn in (rename.old, rename.new))
    return _Alias(*(None if old == new else old for old, new in zip(before, after, strict=True)))


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _own_fields(alias: _Alias, name: str, type_: str) -> list[str]:
    fields = (name, alias.name), (type_, alias.type)
    return [template.format(_quoted(value)) for template, value in fields if value]


def _in_python(alias: _Alias) -> str:
    fields = _own_fields(alias, "name={}", "type_={}")
    if alias.parent_type:
        fields.append(f'parent=pulumi.create_urn("parent", {_quoted(alias.parent_type)})')
    elif alias.parent_type is not None:
        fields.append("parent=pulumi.ROOT_STACK_RESOURCE")
    return f"aliases=[pulumi.Alias({', '.join(fields)})]"


def _in_javascript(alias: _Alias) -> str:
    fields = _own_fields(alias, "name: {}", "type: {}")
    if alias.parent_type:
        fields.append(f'parent: pulumi.createUrn("parent", {_quoted(alias.parent_type)})')
    elif alias.parent_type is not None:
        fields.append("parent: pulumi.rootStackResource")
    return f"aliases: [{{ {', '.join(fields)} }}]"


def _in_go(alias: _Alias) -> str:
    fields = _own_fields(alias, "Name: pulumi.String({})", "Type: pulumi.String({})")
    if alias.parent_type:
        fields.append(
            f'ParentURN: pulumi.CreateURN(pulumi.String("parent"), pulumi.String({_quoted(alias.parent_type)}), '
            "nil, pulumi.String(ctx.Project()), pulumi.String(ctx.Stack()))"
        )
    elif alias.parent_type is not None:
        fields.append("NoParent: pulumi.Bool(true)")
    return f"pulumi.Aliases([]pulumi.Alias{{{{{', '.join(fields)}}}}})"


def _in_yaml(alias: _Alias) -> str:
    fields = _own_fields(alias, "name: {}", "type: {}")
    if alias.parent_type:
        urn = f"urn:pulumi:${{pulumi.stack}}::${{pulumi.project}}::{alias.parent_type}::parent"
        fields.append(f"parent: {_quoted(urn)}")
    elif alias.parent_type is not None:
        fields.append("noParent: true")
    return f"aliases: [{{{', '.join(fields)}}}]"


def _in_java(alias: _Alias) -> str:
    fields = _own_fields(alias, ".name({})", ".type({})")
    if alias.parent_type is not None:
        # The builder's `noParent` would discard the name and the type, and it refuses a `parentUrn` after a name.
        parent = _quoted(f"::{alias.parent_type or 'pulumi:pulumi:Stack'}::parent")
        fields.insert(
            0, f'.parentUrn(Output.of("urn:pulumi:" + ctx.stackName() + "::" + ctx.projectName() + {parent}))'
        )
    return f".aliases(Alias.builder(){''.join(fields)}.build())"
