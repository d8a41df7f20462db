"""Masks known secrets in the errors that leave a facade, and in every line that is logged."""

import functools
import inspect
import logging
import traceback
import weakref
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Any, Protocol, TypeVar

from engine.model.errors import StackdeckError
from engine.model.redaction import Redactor


class Facade(Protocol):
    @property
    def _secrets(self) -> Redactor: ...


F = TypeVar("F", bound=Facade)

# A list, since any thread may log while another adds to it.
_in_logs: list[weakref.ref[Redactor]] = []


def masks_errors(facade: type[F]) -> type[F]:
    """Make every public method of a class mask its `_secrets` in whatever it raises."""
    for name, method in inspect.getmembers(facade, inspect.isfunction):
        if not name.startswith("_"):
            setattr(facade, name, _masking(method))
    return facade


def _masking(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    async def waiting(self: Facade, *arguments: Any, **options: Any) -> Any:
        with errors_masked(self._secrets):
            return await method(self, *arguments, **options)

    @functools.wraps(method)
    def blocking(self: Facade, *arguments: Any, **options: Any) -> Any:
        with errors_masked(self._secrets):
            result = method(self, *arguments, **options)
        return _stream(result, self._secrets) if inspect.isasyncgen(result) else result

    return waiting if inspect.iscoroutinefunction(method) else blocking


async def _stream(items: AsyncGenerator[Any, Any], redactor: Redactor) -> AsyncGenerator[Any, None]:
    with errors_masked(redactor):
        async with aclosing(items):
            async for item in items:
                yield item


@contextmanager
def errors_masked(redactor: Redactor) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        masked = _masked(error, redactor, {})
        if masked is error:
            raise
        raise masked from masked.__cause__


def _masked(error: BaseException, redactor: Redactor, done: dict[int, BaseException]) -> BaseException:
    """Mask an error and its causes, since a traceback prints them all. The type is kept where possible."""
    if id(error) in done:
        return done[id(error)]
    if isinstance(error, StackdeckError):
        error.diagnostic = redactor.mask_diagnostic(error.diagnostic)
        error.args = (redactor.mask(error.diagnostic.headline),)
    masked = error
    if not isinstance(error, StackdeckError) and _shows_secret(error, redactor):
        # The class controls the error's text, so replace it with a new class of the same name.
        stand_in = type(type(error).__name__, (Exception,), {"__module__": type(error).__module__})
        masked = stand_in(redactor.mask(_message(error))).with_traceback(error.__traceback__)
    done[id(error)] = masked
    cause, context, is_suppressed = error.__cause__, error.__context__, error.__suppress_context__
    masked.__cause__ = cause and _masked(cause, redactor, done)
    masked.__context__ = context and _masked(context, redactor, done)
    masked.__suppress_context__ = is_suppressed
    return masked


def _message(error: BaseException) -> str:
    if isinstance(error, BaseExceptionGroup):
        return "".join(traceback.format_exception(error))
    return str(error)


def _shows_secret(error: BaseException, redactor: Redactor) -> bool:
    texts = [_message(error), *getattr(error, "__notes__", ())]
    return any(redactor.mask(text) != text for text in texts)


def mask_in_logs(redactor: Redactor) -> None:
    """Mask the redactor's secrets in all log records, from any library, for as long as the redactor exists."""
    _in_logs.append(weakref.ref(redactor, _in_logs.remove))
    _install_record_factory()


@functools.cache
def _install_record_factory() -> None:
    make = logging.getLogRecordFactory()

    def make_masked(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make(*arguments, **options)
        # The handler reports arguments that don't match the format.
        with suppress(TypeError, ValueError, KeyError):
            if (masked := mask_known_secrets(message := record.getMessage())) != message:
                record.msg, record.args = masked, ()
        if record.exc_info and record.exc_info[1]:
            # A formatter prints this in the place of the exception.
            record.exc_text = mask_known_secrets(
                "".join(traceback.format_exception(record.exc_info[1])).rstrip("\n")
            )
        return record

    logging.setLogRecordFactory(make_masked)


def mask_known_secrets(text: str) -> str:
    for redactor in filter(None, [each() for each in tuple(_in_logs)]):
        text = redactor.mask(text)
    return text
