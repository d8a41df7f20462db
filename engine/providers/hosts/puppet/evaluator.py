"""Evaluates syntax nodes.

A branch or a lambda that depends on an unknown value is skipped, and the variables that it assigns become unknown.
Every error is a `StackdeckError` with a location. A subclass adds plans or catalogs.
"""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from engine.model.diagnostic import Location
from engine.model.errors import StackdeckError
from engine.model.values import ABSENT, UNKNOWN, Secret, has_unknown, unwrap
from engine.providers.hosts.puppet import operators
from engine.providers.hosts.puppet import syntax as s
from engine.providers.hosts.puppet.calls import Call, Evaluating, Function
from engine.providers.hosts.puppet.datatypes import DataType
from engine.providers.hosts.puppet.limits import MAX_STEPS, LimitError
from engine.providers.hosts.puppet.loader import Loader
from engine.providers.hosts.puppet.patterns import Regexp
from engine.providers.hosts.puppet.scope import Jump, Scope
from engine.providers.hosts.puppet.values import (
    DEFAULT,
    Reference,
    derived,
    flat,
    is_true,
    joined,
    kind_of,
    located,
    make_hash,
    secret,
    suggestion,
    weight,
)


class Evaluator(Evaluating):
    def __init__(self, loader: Loader, functions: Mapping[str, Function]) -> None:
        self.loader, self.functions = loader, functions
        self.top = Scope()
        self.steps = 0
        self.has_skipped = False

    def learn(self, value: Any) -> None:
        """Receive a secret that the code has made."""

    def log(self, level: str, value: Any) -> None:
        """Receive what `notice` and its like say."""

    def on_skip(self, location: Location, *, ends_body: bool) -> None:
        """Hear that code was skipped, since it depends on an unknown value."""

    def member(self, value: Any, name: str) -> Function | None:
        """Find a method of one of the embedder's objects."""
        return None

    async def other(self, node: s.Node, scope: Scope) -> Any:
        """Evaluate what only a plan or only a catalog may hold."""
        raise misplaced(node)

    async def evaluate(self, node: s.Node, scope: Scope) -> Any:
        try:
            self.steps += 1
            if self.steps > MAX_STEPS:
                raise LimitError(f"this takes more than {MAX_STEPS:,} steps of evaluation")
            if not self.steps % 4096:
                await asyncio.sleep(0)
            return await self._evaluate(node, scope)
        except StackdeckError as error:
            raise located(error, node.location) from None
        except RecursionError:
            raise LimitError("this code is nested too deep", location=node.location) from None

    async def _evaluate(self, node: s.Node, scope: Scope) -> Any:
        match node:
            case s.Literal():
                return node.value
            case s.Variable():
                return self.variable(node.name, scope)
            case s.Body():
                value = None
                for each in node.statements:
                    value = await self.evaluate(each, scope)
                return value
            case s.Call():
                return await self._call(node, scope)
            case s.Binary():
                return self._weighed(await self._binary(node, scope))
            case s.Interpolation():
                return self._weighed(joined([await self.evaluate(each, scope) for each in node.parts]))
            case s.Array():
                items = await self.items(node.items, scope)
                return UNKNOWN if items is None else self._weighed(items)
            case s.Hash():
                pairs = [[await self.evaluate(each, scope) for each in pair] for pair in node.pairs]
                return self._weighed(make_hash(pairs))
            case s.Assignment():
                _assign(node.target, value := await self.evaluate(node.value, scope), scope)
                return value
            case s.Index():
                return await self._index(node, scope)
            case s.If() | s.Case():
                groups = scope.groups
                try:
                    return await (
                        self._if(node, scope) if isinstance(node, s.If) else self._case(node, scope)
                    )
                finally:
                    scope.groups = groups
            case s.Unary():
                if unwrap(value := await self.evaluate(node.operand, scope)) is UNKNOWN:
                    return UNKNOWN
                if node.operator == "*":
                    return _spread(value)
                return not is_true(value) if node.operator == "!" else operators.negated(value)
            case s.TypeName():
                if not (found := self.loader.named_type(node.name)):
                    raise self.loader.missing_type(node.name)
                return found
            case s.Render() if scope.output is not None:
                scope.output.append(self._weighed(await self.evaluate(node.value, scope)))
                return None
        return await self.other(node, scope)

    def variable(self, name: str, scope: Scope) -> Any:
        if (value := self.find_variable(name, scope)) is ABSENT:
            raise StackdeckError(f"${name} has no value here", hint=suggestion(name, scope.visible()))
        return value

    def find_variable(self, name: str, scope: Scope) -> Any:
        return self.top.get(name[2:]) if name.startswith("::") else scope.get(name)

    async def items(self, nodes: Sequence[s.Node], scope: Scope) -> list[Any] | None:
        """Evaluate a list, with each `*` spread. Returns None if its length is unknown."""
        values, is_known = [], True
        for node in nodes:
            value = await self.evaluate(node, scope)
            if not (isinstance(node, s.Unary) and node.operator == "*"):
                values.append(value)
            elif is_known := is_known and value is not UNKNOWN:
                values += value
        return values if is_known else None

    def skip(self, node: s.Node, scope: Scope) -> Any:
        self.has_skipped = True
        jumps = {each.name for each in s.walk(node) if isinstance(each, s.Call)} & {"return", "next", "break"}
        self.on_skip(node.location, ends_body=bool(jumps))
        if jumps:
            raise Jump("return", UNKNOWN)
        for name in s.assigned(node, (s.Definition, s.Apply)):
            scope.variables.setdefault(name, UNKNOWN)
        if scope.output is not None:
            scope.output.append(UNKNOWN)
        return UNKNOWN

    def _weighed(self, value: Any) -> Any:
        self.steps += weight(value)
        return value

    async def _if(self, node: s.If, scope: Scope) -> Any:
        if unwrap(condition := await self.evaluate(node.condition, scope)) is UNKNOWN:
            return self.skip(node, scope)
        return await self.evaluate(node.then if is_true(condition) else node.otherwise, scope)

    async def _case(self, node: s.Case, scope: Scope) -> Any:
        subject, fallback = await self.evaluate(node.subject, scope), None
        for options, body in node.options:
            if (values := await self.items(options, scope)) is None or has_unknown([subject, values]):
                return self.skip(node, scope)
            for option in values:
                if option is DEFAULT:
                    fallback = body
                elif operators.fits_option(subject, option):
                    _capture(subject, option, scope)
                    return await self.evaluate(body, scope)
        if node.is_selector and not fallback:
            raise StackdeckError("no option of this selector matches", hint="Add `default => ...`.")
        return await self.evaluate(fallback, scope) if fallback else None

    async def _binary(self, node: s.Binary, scope: Scope) -> Any:
        left = await self.evaluate(node.left, scope)
        if node.operator in ("and", "or"):
            if unwrap(left) is UNKNOWN:
                return self.skip(node.right, scope)
            if is_true(left) == (node.operator == "or"):
                return is_true(left)
            return (
                UNKNOWN
                if unwrap(right := await self.evaluate(node.right, scope)) is UNKNOWN
                else is_true(right)
            )
        right = await self.evaluate(node.right, scope)
        if node.operator == "in" and isinstance(unwrap(left), Regexp):
            groups = [UNKNOWN] * 100 if has_unknown(right) else derived(operators.first_match, right, left)
            scope.groups = _spread(groups) if unwrap(groups) else scope.groups
        if node.operator not in ("=~", "!~"):
            self.steps += weight([left, right]) if isinstance(left, list) or isinstance(right, list) else 0
            return operators.binary(node.operator, left, right)
        if has_unknown([left, right]):
            scope.groups = [UNKNOWN] * 100
            return UNKNOWN
        is_match = right.fits(left) if isinstance(right, DataType) else _match(left, right, scope)
        return is_match == (node.operator == "=~")

    async def _index(self, node: s.Index, scope: Scope) -> Any:
        if not isinstance(node.subject, s.TypeName):
            subject, keys = await self.evaluate(node.subject, scope), await self.items(node.keys, scope)
            return UNKNOWN if keys is None else operators.index(subject, *keys)
        name = node.subject.name
        if name == "Struct":
            return self.loader.type(node)
        if (keys := await self.items(node.keys, scope)) is None or has_unknown(keys):
            return UNKNOWN
        if any(isinstance(each, Secret) for each in flat(keys)):
            raise StackdeckError(f"a secret can't be given to {name}[]")
        if found := self.loader.named_type(name, tuple(keys)):
            return found
        references = [Reference.of(name, each) for each in flat(keys)]
        return references[0] if len(keys) == 1 and isinstance(keys[0], str) else references

    async def _call(self, node: s.Call, scope: Scope) -> Any:
        arguments = await self.items(node.arguments, scope)
        if arguments is None or (
            node.is_method and arguments[:1] == [UNKNOWN] and node.name not in self.functions
        ):
            return self.skip(node.block.body, scope.called(None)) if node.block else UNKNOWN
        call = Call(self, scope, node.name, node.location, node.block)
        if arguments and (method := self.member(unwrap(arguments[0]), node.name)):
            return await method.call(call, arguments)
        if function := self.functions.get(node.name):
            if node.is_method and arguments[:1] == [UNKNOWN] and not function.takes_unknown:
                return self.skip(node.block.body, scope.called(None)) if node.block else UNKNOWN
            return self._weighed(await function.call(call, arguments))
        if not (definition := self.loader.find("function", node.name)):
            if node.is_method and arguments:
                raise StackdeckError(f"{kind_of(arguments[0])} has no .{node.name}")
            raise self.loader.missing_function(node.name) or StackdeckError(
                f"the function {node.name} can't be used here"
            )
        inner = scope.called(self.top)
        inner.output = None
        await self.bind_in_order(definition, arguments, inner)
        value = await self.run_body(definition.body, inner)
        if definition.returns and not (wanted := self.loader.type(definition.returns)).accepts(value):
            raise StackdeckError(f"{node.name} must return {wanted}, and returned {kind_of(value)}")
        return value

    async def run_body(self, body: s.Node, scope: Scope) -> Any:
        """Evaluate a body that `return` leaves."""
        try:
            return await self.evaluate(body, scope)
        except Jump as jump:
            if jump.kind == "break":
                raise StackdeckError("`break` is outside a loop", location=body.location) from None
            return jump.value


def misplaced(node: s.Node) -> StackdeckError:
    match node:
        case s.Unsupported():
            message = f"{node.what} is not supported"
        case s.Apply():
            message = "an `apply` block can't be inside another"
        case s.Definition():
            message = f"a {node.kind} must be in its own file of a module"
        case _:
            message = "resources can be declared only in an `apply` block"
    return StackdeckError(message, location=node.location)


def _spread(value: Any) -> list[Any]:
    if isinstance(value, Secret):
        return list(map(secret, _spread(value.value)))
    if isinstance(value, dict):
        return [list(each) for each in value.items()]
    return value if isinstance(value, list) else [] if value is None else [value]


def _match(text: Any, pattern: Any, scope: Scope) -> bool:
    if not (isinstance(unwrap(text), str) and isinstance(unwrap(pattern), str | Regexp)):
        raise StackdeckError(f"{kind_of(text)} can't be matched with {kind_of(pattern)}")
    if groups := derived(lambda a, b: Regexp.of(b).search(a), text, pattern):
        scope.groups = _spread(groups)
    return bool(groups)


def _capture(subject: Any, option: Any, scope: Scope) -> None:
    """Set `$0` and `$1` from the regular expressions in an option that matches."""
    if isinstance(content := unwrap(option), Regexp):
        _match(subject, option, scope)
    elif isinstance(content, list | dict) and isinstance(unwrap(subject), list | dict):
        for key in content if isinstance(content, dict) else range(len(content)):
            _capture(operators.index(subject, key), operators.index(option, key), scope)


def _assign(target: s.Node, value: Any, scope: Scope) -> None:
    if isinstance(target, s.Variable):
        scope.set(target.name, value)
        return
    targets, content = s.children(target), unwrap(value)
    if isinstance(content, dict) and all(getattr(each, "name", "") in content for each in targets):
        values = [operators.index(value, getattr(each, "name", "")) for each in targets]
    elif content is UNKNOWN or (isinstance(content, list) and len(content) == len(targets)):
        values = [operators.index(value, at) for at in range(len(targets))]
    else:
        raise StackdeckError(f"this is {kind_of(value)} that doesn't have a value for each variable")
    for each, item in zip(targets, values, strict=True):
        _assign(each, item, scope)
