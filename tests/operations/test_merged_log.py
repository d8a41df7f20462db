import asyncio
from contextlib import aclosing

import pytest

from engine.model.logs import MAX_STREAMS, LogBatch, LogLine, LogSource
from engine.operations import merged_log

pytestmark = pytest.mark.quick


async def test_a_source_beyond_the_limit_is_counted_and_gets_the_place_of_one_that_leaves(monkeypatch):
    monkeypatch.setattr(merged_log, "_LAST_LINES_SECONDS", 0)
    sources, open_now = [LogSource(str(n), "main", str(n)) for n in range(MAX_STREAMS + 1)], set()

    async def open_log(source, tail):
        open_now.add(source.key)
        try:
            yield LogBatch([LogLine(-int(source.key), source.label, "hello")])
            await asyncio.Event().wait()
        finally:
            open_now.remove(source.key)

    async with aclosing(merged_log.MergedLog(lambda: sources, open_log).updates()) as updates:
        lines, status = await anext(updates)
        assert [each.label for each in lines] == [str(n) for n in reversed(range(MAX_STREAMS))]
        assert status.left_out == 1

        del sources[0]
        lines, status = await anext(updates)
        assert ([each.label for each in lines], status.left_out) == ([str(MAX_STREAMS)], 0)
        assert open_now == {each.key for each in sources}
    assert not open_now
