"""Writes a layout as a Python program. Each secret in it becomes a config value."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from engine.model.values import Props, Secret, Value
from engine.providers.terraform.spelling import Names, quoted
from engine.providers.terraform.tfstate.addresses import Declared, Module, dotted
from engine.providers.terraform.tfstate.configurations import Configuration
from engine.providers.terraform.tfstate.file import Instance
from engine.providers.terraform.tfstate.layout import MODULE_TYPE, ImportedResource, ProgramLayout
from engine.providers.terraform.tfstate.references import AttributeReference, Joined, references_in
from engine.providers.terraform.tfstate.secrecy import MIN_SECRET_LENGTH

_WIDTH = 100
_INDENT = "    "
_HEAD = '''"""Imported from Terraform. An attribute that is declared as None can be read as an output."""

import pulumi
'''
_SETTINGS = '''

def settings(name: str, key: str) -> dict[str, object]:
    """A provider's source, version and config, from `terraform:KEY` in the stack's config."""
    found = {**pulumi.Config("terraform").require_object(key), "name": name}
    if pulumi.runtime.is_config_secret(f"terraform:{key}"):
        found["config"] = pulumi.Output.secret(found.get("config", {}))
    return found

'''


@dataclass(frozen=True, slots=True)
class GeneratedProgram:
    text: str
    secrets: dict[str, Secret]
    """The text of each config value that it needs, by its name in the project's namespace."""


class _Code(str):
    """An expression on one line."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class _Call:
    function: str
    arguments: tuple[Value, ...] = ()
    named: tuple[tuple[str, Value], ...] = ()


def write_program(layout: ProgramLayout, config: Props) -> GeneratedProgram:
    """Generate the program. A key in `config` is reused if it has the same secret, and is otherwise avoided."""
    return _Writer(layout, config).program()


class _Writer:
    def __init__(self, layout: ProgramLayout, config: Props) -> None:
        self._layout = layout
        self._config = config
        self._names = Names(["pulumi", "config", "settings"])
        self._keys = Names()
        self._secrets: dict[str, Secret] = {}
        self._shared: dict[Secret, str] = {}
        self._resources = [each for each in layout.resources if not each.instance.deposed]
        self._providers: dict[str, str] = {}
        self._modules: dict[Module, str] = {}
        self._blocks: dict[Declared, str] = {}
        self._keyed = {each.instance.declared for each in self._resources if each.instance.key is not None}
        self._read: dict[Instance, set[str]] = defaultdict(set)
        for each in references_in([layout.exports, *(each.inputs for each in self._resources)]):
            self._read[each.instance].add(each.attribute)

    def program(self) -> GeneratedProgram:
        statements = [line for each in self._resources for line in self._declarations(each)]
        exports = [
            _formatted(_Call("pulumi.export", (name, self._expression(value, f"output_{name}"))))
            for name, value in self._layout.exports.items()
        ]
        head = _HEAD
        if self._secrets:
            head += "\nconfig = pulumi.Config()\n"
        if self._providers:
            head += _SETTINGS
        body = "\n\n".join(filter(None, [*statements, "\n".join(exports)]))
        return GeneratedProgram(f"{head}\n{body}\n", self._secrets)

    def _declarations(self, resource: ImportedResource) -> Iterator[str]:
        """Yield a resource's declaration, preceded by any provider and modules not declared yet."""
        instance, block = resource.instance, resource.instance.declared
        yield from self._provider(resource.provider)
        yield from self._module(block.module)
        if block not in self._blocks:
            self._blocks[block] = self._names.take(f"{dotted(block.module)} {block.type} {block.name}")
            if block in self._keyed:
                yield f"{self._blocks[block]} = {{}}"
        stem = f"{self._blocks[block]} {'' if instance.key is None else instance.key}"
        inputs = {name: self._expression(value, f"{stem} {name}") for name, value in resource.inputs.items()}
        inputs |= dict.fromkeys(sorted(self._read[instance] - {"id", *inputs}))
        arguments = resource.record.urn.type, instance.name, inputs, *self._options(resource)
        yield _formatted(_Call("pulumi.CustomResource", arguments), f"{self._variable(instance)} = ")

    def _provider(self, provider: Configuration) -> Iterator[str]:
        if not provider.is_default and provider.name not in self._providers:
            variable = self._providers[provider.name] = self._names.take(f"provider {provider.name}")
            arguments = "terraform", provider.name, _Call("settings", (provider.package, provider.key))
            yield _formatted(_Call("pulumi.ProviderResource", arguments), f"{variable} = ")

    def _module(self, module: Module) -> Iterator[str]:
        if module and module not in self._modules:
            yield from self._module(module[:-1])
            variable = self._modules[module] = self._names.take(f"module {dotted(module)}")
            parent = [("parent", _Code(self._modules[module[:-1]]))] if module[:-1] else []
            options = [("opts", _Call("pulumi.ResourceOptions", named=tuple(parent)))] if parent else []
            call = _Call("pulumi.ComponentResource", (MODULE_TYPE, dotted(module)), tuple(options))
            yield _formatted(call, f"{variable} = ")

    def _options(self, resource: ImportedResource) -> Iterator[_Call]:
        instance = resource.instance
        options: Props = {
            "parent": _Code(self._modules.get(instance.declared.module, "")),
            "provider": _Code(self._providers.get(resource.provider.name, "")),
            "depends_on": [
                _Code(f"*{self._blocks[each]}.values()" if each in self._keyed else self._blocks[each])
                for each in resource.waits_for
            ],
            "delete_before_replace": _Code("False" if instance.creates_first else ""),
            "additional_secret_outputs": list(resource.record.additional_secret_outputs),
        }
        if named := tuple((name, value) for name, value in options.items() if value):
            yield _Call("pulumi.ResourceOptions", named=named)

    def _variable(self, instance: Instance) -> str:
        variable = self._blocks[instance.declared]
        return f"{variable}[{_flat(instance.key)}]" if instance.declared in self._keyed else variable

    def _expression(self, value: Value, stem: str) -> Value:
        """Convert a value to code. `stem` is the name for a config key, if the value needs one."""
        if isinstance(value, dict):
            return {key: self._expression(item, f"{stem} {key}") for key, item in value.items()}
        if isinstance(value, list):
            return [self._expression(item, f"{stem} {at}") for at, item in enumerate(value)]
        if isinstance(value, AttributeReference):
            return _Code(f"{self._variable(value.instance)}.{value.attribute}")
        if isinstance(value, Joined):
            return _Call("pulumi.Output.concat", tuple(self._expression(each, stem) for each in value.parts))
        if isinstance(value, Secret):
            if isinstance(value.value, str):
                return _Call("config.require_secret", (self._key(value, stem),))
            return _Call("config.require_secret_object", (self._key(Secret(json.dumps(value.value)), stem),))
        return value

    def _key(self, secret: Secret, stem: str) -> str:
        if secret in self._shared:
            return self._shared[secret]
        while self._config.get(key := self._keys.take(stem), secret) != secret:
            continue
        self._secrets[key] = secret
        if len(secret.value) >= MIN_SECRET_LENGTH:
            self._shared[secret] = key
        return key


def _formatted(value: Value, lead: str = "", indent: str = "") -> str:
    """Format on one line if it fits, otherwise with one line per item."""
    flat = f"{indent}{lead}{_flat(value)}"
    if len(flat) < _WIDTH:
        return flat
    inner = indent + _INDENT
    if isinstance(value, dict | list | _Call) and value:
        opening, parts, closing = _parts(value)
        lines = [f"{_formatted(item, label, inner)}," for label, item in parts]
    elif isinstance(value, str) and not isinstance(value, _Code) and "\n" in value.rstrip("\n"):
        opening, lines, closing = "(", [inner + quoted(each) for each in value.splitlines(keepends=True)], ")"
    else:
        return flat
    return "\n".join([f"{indent}{lead}{opening}", *lines, f"{indent}{closing}"])


def _flat(value: Value) -> str:
    if isinstance(value, dict | list | _Call):
        opening, parts, closing = _parts(value)
        return opening + ", ".join(label + _flat(item) for label, item in parts) + closing
    if isinstance(value, _Code):
        return str(value)
    return quoted(value) if isinstance(value, str) else repr(value)


def _parts(value: Props | list[Value] | _Call) -> tuple[str, list[tuple[str, Value]], str]:
    if isinstance(value, dict):
        return "{", [(f"{quoted(key)}: ", item) for key, item in value.items()], "}"
    if isinstance(value, list):
        return "[", [("", item) for item in value], "]"
    named = ((f"{name}=", item) for name, item in value.named)
    return f"{value.function}(", [*(("", item) for item in value.arguments), *named], ")"
