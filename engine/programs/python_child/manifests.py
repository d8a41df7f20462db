"""Keeps all fields of a custom resource in `yaml.ConfigFile`, `kustomize.Directory` and the v3 Helm chart.

Their SDK passes on only `metadata` and `spec`. The others are sent inside `metadata`, and the engine moves them back.
"""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

from .link import OTHER_FIELDS

_MODULE = "pulumi_kubernetes.yaml.yaml"
_PASSED_ON = ("apiVersion", "kind", "metadata", "spec")


def keep_all_fields() -> None:
    if _MODULE in sys.modules:
        _patch(sys.modules[_MODULE])
    else:
        sys.meta_path.insert(0, _PatchOnImport())


class _PatchOnImport:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == _MODULE else None
        if spec and spec.loader:
            load = spec.loader.exec_module

            def exec_module(module: Any) -> None:
                load(module)
                _patch(module)

            setattr(spec.loader, "exec_module", exec_module)  # noqa: B010
        return spec


def _patch(module: Any) -> None:
    parse, custom_resource = module._parse_yaml_object, module.CustomResource

    def parse_object(obj: Any, opts: Any = None, transformations: Any = None, *others: Any) -> Any:
        own = [each for each in transformations or () if each is not _save_other_fields]
        return parse(obj, opts, [*own, _save_other_fields], *others)

    def declare(name: str, api_version: str, kind: str, spec: Any, metadata: Any, opts: Any) -> Any:
        if isinstance(metadata, _Metadata):
            metadata = {**metadata, OTHER_FIELDS: metadata.other_fields}
        return custom_resource(name, api_version, kind, spec, metadata, opts)

    module._parse_yaml_object, module.CustomResource = parse_object, declare


class _Metadata(dict[str, Any]):
    other_fields: dict[str, Any]


def _save_other_fields(obj: dict[str, Any]) -> None:
    """Save the fields that the SDK would drop. Runs after the program's transformations, to see their changes."""
    metadata = obj.get("metadata")
    if not isinstance(metadata, dict):
        return
    if str(obj.get("kind")).endswith("List") and "items" not in obj and "name" in metadata:
        raise ValueError(
            f'the SDK treats {obj["kind"]} "{metadata["name"]}" as an empty list, and would leave it out. '
            "Use yaml.v2, kustomize.v2 or helm.v4 for it."
        )
    if other_fields := {key: value for key, value in obj.items() if key not in _PASSED_ON}:
        obj["metadata"] = _Metadata(metadata)
        obj["metadata"].other_fields = other_fields
