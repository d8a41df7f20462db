"""Renders a chart, and finds out which values in its objects are secret, and which differ with each render.

Templates can do anything to a secret, such as hash or encode it. So the chart is rendered once more with every
secret altered, and what differs is secret. Likewise, what differs between two equal renders is random.
"""

import asyncio
import hashlib
import os
import re
import string
from collections.abc import Awaitable, Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson

from engine.model import deep_json
from engine.model.errors import StackdeckError
from engine.model.paths import format_path, named_path
from engine.model.redaction import Redactor
from engine.model.values import ABSENT, UNKNOWN, Props, Secret, Value, has_secret, leaves, map_leaves, reveal
from engine.planning.diff import changed_paths
from engine.providers.base.call_context import call_context
from engine.providers.helm.capabilities import Capabilities, Discovery
from engine.providers.helm.charts import Chart
from engine.providers.helm.cli import Helm, HelmError
from engine.providers.kubernetes.concurrency import gather_all
from engine.providers.kubernetes.manifests.decode import read_objects
from engine.providers.kubernetes.manifests.files import path_in
from engine.providers.kubernetes.manifests.members import Identity
from engine.providers.kubernetes.manifests.taint import where_different, where_secret
from engine.support.sources import digest, file_stamp, is_pattern

Render = Callable[[Props], Awaitable[list[Props]]]

_POST_RENDERER = "--post-renderer"
_MAX_KEPT = 64
_MAX_TRIED_APIS = 16
_ALPHABETS = string.ascii_lowercase[:6], string.ascii_lowercase[6:], string.ascii_uppercase, string.digits[1:]
# Each character stays within its alphabet, so that a hex number, a token or a port still looks like one.
_SHIFTED = str.maketrans("".join(_ALPHABETS) + "0", "".join(each[1:] + each[0] for each in _ALPHABETS) + "1")
_TEMPLATE_ERROR = re.compile(r"template: |(parse|execution) error ")
_EXPONENT = re.compile(r"\d(?:\.\d+)?e\+\d\d")


@dataclass(frozen=True, slots=True)
class Rendering:
    objects: list[Props]
    expected: list[Props]
    """The same objects, with UNKNOWN for each value that differs between renders."""
    unstable: tuple[str, ...]
    warnings: tuple[tuple[str, str], ...]
    """Pairs of a message and a hint."""


@dataclass(frozen=True, slots=True)
class _Kept:
    result: Rendering | str
    """A render, or helm's complaint."""
    sources: dict[str, str]
    """The digests of the files that its post-renderer read."""
    is_forgotten: bool
    """Whether `forget` drops it."""


class Renderer:
    """Renders charts, and caches the results in memory by content."""

    def __init__(self, helm: Helm) -> None:
        self._helm = helm
        self._kept: dict[Hashable, _Kept] = {}
        self.discovery = Discovery(helm)

    def forget(self) -> None:
        """Drop the failures, and the renders that depend on the objects in the cluster or on a post-renderer."""
        self.discovery.forget()
        self._kept = {key: each for key, each in self._kept.items() if not each.is_forgotten}

    async def rendering(
        self, key: Hashable, flags: Sequence[str], values: Props, render: Render, *, is_live: bool
    ) -> Rendering:
        """Return a cached render, or make one. `key` identifies all that `render` depends on besides its arguments."""
        is_filtered = any(each.startswith(_POST_RENDERER) for each in flags)
        sources = await asyncio.to_thread(self._post_renderer_files, flags) if is_filtered else {}
        key = key, tuple(flags), digest_of(values)
        kept = self._kept.pop(key, None)
        if not kept or not kept.sources.items() <= sources.items():
            before = {path: file_stamp(path) for path in sources}
            try:
                rendering = await _render_and_compare(render, values)
            except HelmError as error:
                # The cause may be outside the key, and so be fixed before the next save.
                if is_live or is_filtered or not _TEMPLATE_ERROR.search(error.words):
                    call_context().read(sources)
                    raise
                kept = _Kept(error.words, {}, is_forgotten=True)
            else:
                # A file that the post-renderer writes is its output, and no source.
                read = {path: each for path, each in sources.items() if file_stamp(path) == before[path]}
                kept = _Kept(rendering, read, is_forgotten=is_live or is_filtered)
        call_context().read(kept.sources)
        self._kept = dict([*self._kept.items(), (key, kept)][-_MAX_KEPT:])
        if isinstance(kept.result, str):
            raise HelmError(kept.result)
        return kept.result

    def _post_renderer_files(self, flags: Sequence[str]) -> dict[str, str]:
        """Return the digests of the files that a post-renderer and its arguments name by relative paths. Blocks."""
        names = (each.partition("=")[2] for each in flags if each.startswith(_POST_RENDERER))
        paths = (str(path_in(self._helm.folder, name)) for name in names if not Path(name).is_absolute())
        return {path: digest(path) for path in paths if os.path.isfile(path) and not is_pattern(path)}  # noqa: PTH113

    async def template(
        self,
        chart: Chart,
        name: str,
        namespace: str,
        flags: Sequence[str],
        *,
        may_look_up: bool,
        values: Props,
    ) -> list[Props]:
        arguments = ["template", name, chart.path, f"--namespace={namespace}", *flags]
        if may_look_up and chart.looks_up:
            text = await self._helm.run(*arguments, "--dry-run=server", values=values, namespace=namespace)
        else:
            text = await self._helm.run(*arguments, values=values)
        return await asyncio.to_thread(read_objects, text, "what the chart renders")

    async def may_render_later(
        self, chart: Chart, capabilities: Capabilities, render: Callable[[Capabilities], Awaitable[object]]
    ) -> bool:
        """Whether earlier steps may supply what a chart lacks, when a preview can't render it."""
        if not call_context().is_preview:
            return False
        if not chart.looked_up_kinds.isdisjoint(capabilities.changed_kinds):
            return True
        # Also try each alone, since a chart may refuse an old API as well as need a new one.
        absent = sorted(chart.tested_apis - capabilities.expected) if capabilities.may_gain_apis else []
        for apis in dict.fromkeys(
            filter(None, [tuple(absent), *((each,) for each in absent[:_MAX_TRIED_APIS])])
        ):
            with suppress(HelmError):
                await render(capabilities.with_apis(apis))
                return True
        return False


def warn_of_later_render(why: str) -> None:
    call_context().warn(
        f"what is in it is undetermined until its dependencies have been applied: {why}",
        "The update renders it after them.",
    )


def digest_of(values: Props) -> bytes:
    """Hash the values, and which of them are secret. The hash must not be stored."""
    options = orjson.OPT_SORT_KEYS | orjson.OPT_PASSTHROUGH_DATACLASS
    # The mark is not JSON, so no value can be mistaken for it.
    data = deep_json.dumps(
        values, default=lambda secret: [orjson.Fragment(b"secret"), secret.value], option=options
    )
    return hashlib.sha256(data).digest()


async def _render_and_compare(render: Render, values: Props) -> Rendering:
    first, second, other = await gather_all([render(values), render(values), altered_render(render, values)])
    objects = with_secrets_marked(first, other, values)
    again = counterparts(first, second)
    unstable = [
        f"{format_path(named_path(path, marked))} of {Identity.of(body)}"
        for body, marked, its in zip(first, objects, again, strict=True)
        for path in changed_paths(body, its or {})
    ]
    expected = [_overlaid(body, plain, its) for body, plain, its in zip(objects, first, again, strict=True)]
    warnings = list(_exponents(objects, values))
    if has_secret(values) and first and not other:
        warnings.append(
            ("all of its objects are masked: its secret values can't be traced through the chart", "")
        )
    return Rendering(objects, expected, tuple(unstable), tuple(warnings))


async def altered_render(render: Render, values: Props) -> list[Props]:
    """Render with every secret altered. The result is empty if there are none, or if the chart rejects them."""
    with suppress(StackdeckError):
        return await render(_altered(values)) if has_secret(values) else []
    return []


def with_secrets_marked(objects: list[Props], altered: list[Props], values: Props) -> list[Props]:
    if not has_secret(values):
        return objects
    redactor = Redactor()
    redactor.learn(values)
    return [
        where_different(where_secret(body, lambda text: redactor.mask(text) != text), its or ABSENT)
        for body, its in zip(objects, counterparts(objects, altered), strict=True)
    ]


def counterparts(objects: list[Props], others: list[Props]) -> list[Props | None]:
    """Match each of `objects` with one of `others`: by identity, or by position if its name differs."""
    by_identity = {Identity.of(each): each for each in others}
    by_place = others if len(others) == len(objects) else [None] * len(objects)
    return [by_identity.get(Identity.of(body), its) for body, its in zip(objects, by_place, strict=True)]


def _overlaid(marked: Props, plain: Props, again: Props | None) -> Props:
    def overlay(value: Value, mask: Value) -> Value:
        if isinstance(value, dict):
            return {key: overlay(item, mask[key]) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(overlay, value, mask))
        return UNKNOWN if mask is UNKNOWN else value

    return (
        marked if plain == again else dict(overlay(marked, where_different(plain, again, lambda _: UNKNOWN)))
    )


def _altered(values: Props) -> Props:
    def other(value: Value) -> Value:
        if isinstance(value, str):
            shifted = "".join(each.translate(_SHIFTED) if each.isascii() else "x" for each in value)
            return shifted if shifted != value or not value else f"{value}x"
        if isinstance(value, bool):
            return not value
        return value + 1 if isinstance(value, int | float) else value

    return dict(
        map_leaves(values, lambda leaf: map_leaves(reveal(leaf), other) if isinstance(leaf, Secret) else leaf)
    )


def _exponents(objects: list[Props], values: Props) -> Iterator[tuple[str, str]]:
    """Warn of integers rendered with an exponent. Helm reads numbers as floats, and Go prints 1000000 as 1e+06."""
    for body in objects:
        for text in (
            each for leaf in leaves(body) if isinstance(leaf, str) for each in _EXPONENT.findall(leaf)
        ):
            is_given = any(isinstance(leaf, str) and text in leaf for leaf in leaves(values))
            if float(text).is_integer() and not is_given:
                yield (
                    f"helm renders {float(text):.0f} as {text} in {Identity.of(body)}",
                    "Give the number as text, or pipe it through int64 in the template.",
                )
