"""A provider call always has a context."""

import asyncio
import contextvars

import pytest

from engine.model.redaction import Redactor
from engine.model.values import Secret
from engine.providers.base.call_context import call_context, provides_context


@provides_context
class Facade:
    def __init__(self):
        self._secrets = Redactor()

    async def learn_in_a_thread(self, value):
        await asyncio.to_thread(lambda: call_context().learn(value))

    def holds_secret(self, text):
        return call_context().holds_secret(text)


def test_a_call_without_a_context_is_an_error():
    with pytest.raises(RuntimeError, match="without a context"):
        contextvars.Context().run(call_context)


def test_a_facade_gives_its_methods_a_context_with_its_secrets():
    facade, empty = Facade(), contextvars.Context()
    assert not empty.run(facade.holds_secret, "token=hunter2-hunter2")
    empty.run(asyncio.run, facade.learn_in_a_thread(Secret("hunter2-hunter2")))
    assert empty.run(facade.holds_secret, "token=hunter2-hunter2")
