"""The files of a provider's package."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping
from importlib import resources

from engine.model.plugin import TERRAFORM
from engine.model.values import Props
from engine.providers.terraform.schema import Schemas
from engine.providers.terraform.sdk.members import SdkMember, holds_secret, members_of
from engine.providers.terraform.sdk.stubs import IMPORTS, Stub
from engine.providers.terraform.spelling import Names, docstring

_HEAD = "# Written by `stackdeck sdk add`. Don't edit it.\n# ruff: noqa\n# fmt: off\n"
_ABOUT_BLOCKS = '"""The types of nested blocks and of results, for annotations. A block is a plain dict."""\n'
_BLOCKS = f"""{_ABOUT_BLOCKS}

def __getattr__(name: str) -> type:
    if name.startswith("_"):
        raise AttributeError(name)
    return dict
"""


def package_files(schemas: Schemas, settings: Props) -> dict[str, str]:
    """Return the package's files by name. `settings` has the provider's name, source and version."""
    names = Names(["blocks"])
    members = members_of(schemas, names)
    stubs: dict[str, list[str]] = defaultdict(list)
    public: dict[str, list[str]] = defaultdict(list)
    blocks: dict[str, list[str]] = defaultdict(list)
    for member in members:
        stub = Stub(member, names)
        stubs[member.module].append(stub.text)
        public[member.module] += filter(None, [member.name, member.output_name])
        blocks[member.module] += stub.blocks
    title = f"{settings['source']} {settings.get('version', '')}".strip()
    about = docstring(f"The resources and data sources of the Terraform provider {title}.", "")
    index = "".join(
        f"{name} {json.dumps(entry, separators=(',', ':'))}\n"
        for member in members
        for name, entry in _entries(member, settings)
    )
    return {
        **{f"{module}.pyi": "\n".join([_HEAD + IMPORTS, *texts]) for module, texts in stubs.items()},
        "__init__.pyi": f"{_HEAD}{about}\nfrom . import blocks as blocks\n{_exports(public)}",
        "blocks.pyi": f"{_HEAD}{_ABOUT_BLOCKS}\n{_exports(blocks)}",
        "blocks.py": _HEAD + _BLOCKS,
        "_index.txt": f"# {title}\n{index}",
        "py.typed": "",
        "__init__.py": _HEAD + (resources.files(__package__) / "runtime.py").read_text(encoding="utf-8"),
    }


def _exports(by_module: Mapping[str, list[str]]) -> str:
    return "".join(
        f"from .{module} import (\n" + "".join(f"    {name} as {name},\n" for name in names) + ")\n"
        for module, names in sorted(by_module.items())
        if names
    )


def _entries(member: SdkMember, settings: Props) -> Iterator[tuple[str, Props]]:
    """Yield the index entries from which `runtime` builds each class and function."""
    fields = member.block.fields
    entry: Props = {"renamed": {name: own for own, name in member.spellings.items() if name != own}}
    if member.kind == "provider":
        yield member.name, {"kind": "provider", "settings": settings, **entry}
        return
    entry |= {"token": f"{TERRAFORM}:{settings['name']}:{member.type}", "outputs": list(fields)}
    if member.kind == "resource":
        yield member.name, {"kind": "resource", **entry}
        return
    entry["secret"] = [name for name, field in fields.items() if holds_secret(field)]
    yield member.name, {"kind": "function", **entry}
    yield member.output_name, {"kind": "output function", **entry}
