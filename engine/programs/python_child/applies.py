"""Tracks each `apply` callback: which secrets pass through it, where it was registered, and whether it ran."""

from __future__ import annotations

import dis
import functools
import sys
import types
from collections.abc import Callable, Iterator
from typing import Any

import pulumi

from .secrets import Secrets
from .sources import is_library

_USED_AT = "_stackdeck_used_at"
_SDK = pulumi.__file__.rpartition("/")[0] + "/"
_DATA = (str, bytes, int, float, type(None), pulumi.Output)

_not_run: dict[object, Callable[[Any], Any]] = {}


def watch(secrets: Secrets) -> None:
    apply: Any = pulumi.Output.apply
    is_own = functools.cache(lambda path: not is_library(path))

    def watched_apply(output: Any, func: Any, *others: Any, **options: Any) -> Any:
        caller = sys._getframe(1)
        is_from_sdk = caller.f_code.co_filename.startswith(_SDK)
        if caller.f_code.co_name in ("__getattr__", "__getitem__") and caller.f_back:
            caller = caller.f_back
        path, line, key = caller.f_code.co_filename, caller.f_lineno, object()
        if not is_from_sdk:
            _not_run[key] = func

        def call(value: Any) -> Any:
            _not_run.pop(key, None)
            try:
                # A library may return a whole chart because one of its values is secret. Not all of it is secret.
                return secrets.call(func, output, value, with_parts=is_from_sdk or is_own(path))
            except Exception as error:
                # `output.name`, `output[key]` and `output.apply(int)` fail with no line of the user's on the stack.
                if is_own(path):
                    vars(error).setdefault(_USED_AT, (path, line))
                raise

        return apply(output, call, *others, **options)

    setattr(pulumi.Output, "apply", watched_apply)  # noqa: B010


def failed_use(error: BaseException) -> tuple[str, int] | None:
    """Return the file and line of the `output.name`, `output[key]` or `output.apply(...)` that raised `error`."""
    return vars(error).get(_USED_AT)


def may_have_skipped_resources() -> bool:
    """Whether a callback that could declare a resource didn't run, because its value was not known."""
    return any(_may_declare(callback, set()) for callback in list(_not_run.values()))


def _may_declare(thing: Any, seen: set[int]) -> bool:
    """Whether `thing` could declare a resource.

    False only for plain data, the standard library, and functions that refer to nothing else.
    """
    if id(thing) in seen or isinstance(thing, _DATA) or thing is pulumi.Output:
        return False
    seen.add(id(thing))
    if isinstance(thing, types.ModuleType):
        return not _is_standard(thing.__name__)
    if isinstance(thing, types.FunctionType) and not _is_standard(thing.__module__):
        return any(_may_declare(each, seen) for each in _referred_to(thing))
    if isinstance(thing, types.FunctionType | type):
        return not _is_standard(thing.__module__)
    return not isinstance(thing, types.BuiltinFunctionType | types.MethodDescriptorType)


def _is_standard(module: str | None) -> bool:
    return (module or "").partition(".")[0] in sys.stdlib_module_names


def _referred_to(function: types.FunctionType) -> Iterator[Any]:
    yield from function.__defaults__ or ()
    yield from (function.__kwdefaults__ or {}).values()
    for cell in function.__closure__ or ():
        if cell != types.CellType():
            yield cell.cell_contents
    codes = [function.__code__]
    for code in codes:
        codes += (each for each in code.co_consts if isinstance(each, types.CodeType))
        for step in dis.get_instructions(code):
            if step.opname == "LOAD_GLOBAL":
                yield function.__globals__.get(step.argval)
            elif step.opname == "IMPORT_NAME":
                yield types.ModuleType(step.argval)
