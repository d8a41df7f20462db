"""Gives the parameters of a plan, function, lambda, template or class their values. No message quotes a value."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from engine.model.errors import StackdeckError
from engine.model.values import has_secret
from engine.providers.hosts.puppet import syntax as s
from engine.providers.hosts.puppet.loader import Loader
from engine.providers.hosts.puppet.scope import Scope
from engine.providers.hosts.puppet.values import kind_of, secret, suggestion


class Binder(ABC):
    loader: Loader

    @abstractmethod
    async def evaluate(self, node: s.Node, scope: Scope) -> Any: ...

    @abstractmethod
    def learn(self, value: Any) -> None: ...

    async def bind_by_name(self, definition: s.Definition, given: Mapping[str, Any], scope: Scope) -> None:
        check_names(definition, given)
        scope.variables |= given if definition.is_open else {}
        for each in definition.parameters:
            if (value := given.get(each.name)) is None and each.default:
                value = await self.evaluate(each.default, scope)
            elif each.name not in given and not (each.type and self.loader.type(each.type).accepts(None)):
                about = f" ({self.loader.type(each.type)})" if each.type else ""
                raise StackdeckError(f"{owner(definition)} needs the parameter {each.name}{about}")
            scope.variables[each.name] = self._checked(definition, each, value)

    async def bind_in_order(self, definition: s.Definition, given: list[Any], scope: Scope) -> None:
        parameters = definition.parameters
        if len(given) > len(parameters) and not (parameters and parameters[-1].takes_rest):
            raise StackdeckError(f"{owner(definition)} can't be called with {len(given)} arguments")
        for at, each in enumerate(parameters):
            if each.takes_rest:
                scope.variables[each.name] = [self._checked(definition, each, item) for item in given[at:]]
            elif at < len(given):
                scope.variables[each.name] = self._checked(definition, each, given[at])
            elif each.default:
                scope.variables[each.name] = self._checked(
                    definition, each, await self.evaluate(each.default, scope)
                )
            else:
                raise StackdeckError(f"{owner(definition)} needs the parameter {each.name}")

    def _checked(self, definition: s.Definition, parameter: s.Parameter, value: Any) -> Any:
        if not parameter.type:
            return value
        if not (wanted := self.loader.type(parameter.type)).accepts(value):
            raise StackdeckError(
                f"the parameter {parameter.name} of {owner(definition)} must be {wanted}",
                hint=f"It was given {kind_of(value)} that doesn't match this type.",
            )
        if wanted.is_sensitive and not has_secret(value) and not wanted.fits(value):
            self.learn(value := secret(value))
        return value


def owner(definition: s.Definition) -> str:
    return (
        f"the {'defined type' if definition.kind == 'define' else definition.kind} {definition.name}".strip()
    )


def check_names(definition: s.Definition, given: Any) -> None:
    declared = [each.name for each in definition.parameters]
    for name in given:
        if name not in declared and not definition.is_open:
            raise StackdeckError(
                f"{owner(definition)} has no parameter {name}", hint=suggestion(str(name), declared)
            )
