"""How built-in functions are declared and called. Their annotations say which arguments they take."""

import inspect
import typing
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.model.values import UNKNOWN, Secret, has_unknown, leaves, unwrap
from engine.providers.hosts.puppet import syntax as s
from engine.providers.hosts.puppet.binding import Binder
from engine.providers.hosts.puppet.scope import Jump, Scope
from engine.providers.hosts.puppet.values import derived, kind_of, rearranged, secret

_F = TypeVar("_F", bound=Callable[..., Any])


class Evaluating(Binder):
    """What a function may ask of the evaluator."""

    top: Scope
    steps: int

    @abstractmethod
    def log(self, level: str, value: Any) -> None: ...

    @abstractmethod
    def find_variable(self, name: str, scope: Scope) -> Any: ...

    @abstractmethod
    def skip(self, node: s.Node, scope: Scope) -> Any: ...

    @abstractmethod
    async def run_body(self, body: s.Node, scope: Scope) -> Any: ...


@dataclass(frozen=True, slots=True)
class Call:
    evaluator: Evaluating
    scope: Scope
    name: str
    location: Location
    block: s.Definition | None

    @property
    def arity(self) -> int:
        return len(self.block.parameters) if self.block else 0

    async def run_block(self, *arguments: Any) -> Any:
        if not self.block:
            raise StackdeckError(f"`{self.name}` needs a lambda")
        scope = self.scope.called(self.scope)
        await self.evaluator.bind_in_order(self.block, list(arguments), scope)
        try:
            return await self.evaluator.evaluate(self.block.body, scope)
        except Jump as jump:
            if jump.kind != "next":
                raise
            return jump.value


@dataclass(frozen=True)
class Function:
    """A plain function gets its arguments in the clear. An async one gets a `Call` first, and secrets as they are."""

    run: Callable[..., Any]
    keeps_items: bool = False
    """Whether it only moves the items of its arguments, so that secret items don't make all of its result secret."""
    takes_unknown: bool = False
    takes_block: bool = False

    @cached_property
    def _is_async(self) -> bool:
        return inspect.iscoroutinefunction(self.run)

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        return list(inspect.signature(self.run).parameters.values())[self._is_async :]

    def check_call(self, name: str, count: int | None, has_block: bool) -> None:
        least = sum(
            each.default is each.empty and each.kind != each.VAR_POSITIONAL for each in self._parameters
        )
        has_rest = any(each.kind == each.VAR_POSITIONAL for each in self._parameters)
        if count is not None and (count < least or (count > len(self._parameters) and not has_rest)):
            raise StackdeckError(f"`{name}` can't be called with {count} argument{'s' * (count != 1)}")
        if has_block and not self.takes_block:
            raise StackdeckError(f"`{name}` with a lambda is not supported")

    async def call(self, call: Call, arguments: list[Any]) -> Any:
        self.check_call(call.name, len(arguments), call.block is not None)
        for at, each in enumerate(map(unwrap, arguments)):
            wanted = self._parameters[min(at, len(self._parameters) - 1)].annotation
            if each is not UNKNOWN and not _is_a(each, wanted):
                raise StackdeckError(f"`{call.name}` can't take {kind_of(each)} as its argument {at + 1}")
        if not self.takes_unknown and any(unwrap(each) is UNKNOWN for each in arguments):
            return call.evaluator.skip(call.block.body, call.scope.called(None)) if call.block else UNKNOWN
        try:
            if self._is_async:
                return await self.run(call, *arguments)
            if self.keeps_items:
                return UNKNOWN if has_unknown(arguments) else rearranged(self.run, *arguments)
            return _report_new_secret(call, derived(self.run, *arguments), arguments)
        except (TypeError, ValueError, LookupError, ArithmeticError):
            # Python's own message may quote a secret.
            raise StackdeckError(f"`{call.name}` can't be used on these values") from None


def _report_new_secret(call: Call, result: Any, arguments: list[Any]) -> Any:
    """Report a new spelling of a secret, such as its Base64, so that it is masked when a host prints it."""
    if isinstance(result, Secret) and isinstance(result.value, str):
        given = [each.value for each in leaves(arguments) if isinstance(each, Secret)]
        if not any(isinstance(each, str) and each in result.value for each in given):
            call.evaluator.learn(secret(result))
    return result


def _is_a(value: Any, wanted: Any) -> bool:
    if wanted is Any:
        return True
    if (origin := typing.get_origin(wanted)) in (list, dict):
        return isinstance(value, origin)
    if origin:
        return any(_is_a(value, each) for each in typing.get_args(wanted))
    return isinstance(value, wanted) and (wanted is bool or not isinstance(value, bool))


class Library(dict[str, Function]):
    def add(self, *names: str, **options: bool) -> Callable[[_F], _F]:
        """Declare a function under these names, or else under its own without a trailing underscore."""

        def declare(run: _F) -> _F:
            self.update(dict.fromkeys(names or [run.__name__.rstrip("_")], Function(run, **options)))
            return run

        return declare
