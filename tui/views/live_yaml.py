"""A live object as YAML."""

import re
from collections.abc import Iterator

import yaml
from rich.text import Text

from engine.model.paths import PropertyPath
from engine.model.values import MASK, Props
from tui.views.text import excerpt, literal, selectable
from tui.views.values import MAX_LINES

_FIRST = "apiVersion", "kind", "metadata"
_MAX_CHARACTERS = 20_000
_NEVER_FOLD = 1 << 30
# Kubernetes reads these as booleans or numbers, though PyYAML doesn't.
_NEEDS_QUOTES = re.compile(r"[yYnN]|[-+]?(0[oO][0-7_]+|[\d_.]+([eE][-+]?\d+)?)")
_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Representer(yaml.representer.SafeRepresenter):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = (
            "|" if "\n" in text else '"' if _NEEDS_QUOTES.fullmatch(text) and text.count(".") < 2 else None
        )
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Representer.add_representer(str, _Representer.represent_text)


def yaml_text(body: Props) -> str:
    ordered = {key: body[key] for key in _FIRST if key in body} | body
    node = _Representer(sort_keys=False).represent_data(ordered)
    return str(yaml.serialize(node, Dumper=_Dumper, allow_unicode=True, width=_NEVER_FOLD))


def yaml_lines(body: Props) -> list[Text]:
    """The lines of `yaml_text`. That of each field is selectable by its path, and a very long value is cut."""
    text = yaml_text(body)
    keys = {key.start_mark.line: (key, path) for key, path in _keys(yaml.compose(text, Loader=_Loader), ())}
    lines, since_key = [], 0
    # These are the line breaks that the parser counts.
    for number, each in enumerate(re.split("[\n\x85\u2028\u2029]", text.removesuffix("\n"))):
        since_key = 0 if number in keys else since_key + 1
        if since_key == MAX_LINES + 1:
            lines.append(literal("… the rest of this value is only in the copy", "muted"))
        elif since_key <= MAX_LINES:
            line = excerpt(each, _MAX_CHARACTERS)
            line.highlight_words([MASK], "secret")
            if number in keys:
                key, path = keys[number]
                line.stylize("key", key.start_mark.column, key.end_mark.column)
                line = selectable(line, path)
            lines.append(line)
    return lines


def _keys(node: yaml.Node | None, path: PropertyPath) -> Iterator[tuple[yaml.Node, PropertyPath]]:
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield key, (*path, key.value)
            yield from _keys(value, (*path, key.value))
    elif isinstance(node, yaml.SequenceNode):
        for index, item in enumerate(node.value):
            yield from _keys(item, (*path, index))
