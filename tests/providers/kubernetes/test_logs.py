"""Reading logs from a stand-in for the API server, which can divide and end a stream where a test wants."""

import asyncio
import queue
from contextlib import aclosing
from http.server import BaseHTTPRequestHandler

import pytest

from engine.kube.kubeconfig import load_access
from engine.kube.settings import KubeSettings
from engine.kube.streams import Streams
from engine.model.live import Health, LiveObject
from engine.model.logs import MAX_LINE_LENGTH, LogSource
from engine.model.redaction import Redactor
from engine.model.values import Secret
from engine.providers.kubernetes.live import logs
from engine.providers.kubernetes.live.log_lines import LogParser
from engine.providers.kubernetes.live.seen import Seen, SeenObjects
from tests.providers.kubernetes.samples import kubeconfig
from tests.support.cluster import until
from tests.support.serving import running, web_server

pytestmark = pytest.mark.quick

AT = "2026-01-02T03:04:05"


def knowing(*secrets):
    redactor = Redactor()
    redactor.learn([Secret(each) for each in secrets])
    return redactor


@pytest.fixture
async def stream(tmp_path, monkeypatch):
    """Gives a function that sends chunks, or None to end the response, and returns the next lines. And the queries."""
    chunks, queries = queue.Queue(), []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            queries.append(self.path)
            self.send_response(200)
            self.end_headers()
            for chunk in iter(chunks.get, None):
                self.wfile.write(chunk.encode())

    async def send(*pieces, lines=1):
        texts = []
        for each in pieces:
            chunks.put(each)
        while len(texts) < lines:
            texts += [each.text for each in (await anext(batches)).lines]
        return texts

    monkeypatch.setattr(logs, "_RETRY_SECONDS", 0)
    status = {"containerStatuses": [{"name": "main", "state": {"running": {}}}]}
    pod = {"metadata": {"name": "web", "namespace": "shop", "uid": "1"}, "status": status}
    seen = SeenObjects()
    seen.by_key["web"] = Seen(pod, None, LiveObject("web", None, "Pod", "web", Health.HEALTHY))
    seen.redactor = knowing("swordfish")
    with running(web_server(Handler)) as server:
        access = load_access(KubeSettings(tmp_path, kubeconfig=kubeconfig({"server": server.url})))
        reader = logs.LogReader(Streams(access), seen)
        async with aclosing(reader.follow(LogSource("web", "main"), 500, previous=False)) as batches:
            yield send, queries
        for _ in queries:
            chunks.put(None)


async def test_a_secret_across_two_chunks_is_masked(stream):
    send, _ = stream

    assert await send(f"{AT}Z first\n{AT}Z key sword") == ["first"]
    assert await send("fish\r\n") == ["key [secret]"]


async def test_an_endless_line_is_cut_and_its_rest_is_dropped(stream):
    send, _ = stream
    start = "x" * (MAX_LINE_LENGTH - 5)

    lines = await send(f"{AT}Z {start}swordfish{'y' * 3_000_000}\n{AT}Z next\n", lines=2)

    assert lines == [f"{start} … (cut)", "next"]


async def test_a_stream_that_ends_is_resumed_without_repeating_a_line(stream):
    send, queries = stream
    before = f"{AT}.1Z a\n{AT}.3Z b\n{AT}.2Z stderr\n{AT}.3Z b\n"

    assert await send(before, None, lines=4) == ["a", "b", "stderr", "b"]
    assert await send(f"{before}{AT}.3Z c\n{AT}.4Z d\n", lines=2) == ["c", "d"]
    assert "sinceTime=2026-01-02T03%3A04%3A05Z" in queries[1]


async def test_a_log_that_the_node_lacks_for_now_is_asked_for_again(stream):
    send, _ = stream

    assert await send("unable to retrieve container logs for containerd://1", None, f"{AT}Z a\n") == ["a"]


async def test_a_silent_stream_is_opened_again(stream, monkeypatch):
    monkeypatch.setattr(logs, "_SILENCE_SECONDS", 0.1)
    send, queries = stream
    waiting = asyncio.create_task(send())

    await until(lambda: len(queries) > 1)
    waiting.cancel()
    await asyncio.wait([waiting])


def test_times_are_read_in_any_zone_and_precision():
    raw = [b"1970-01-01T01:00:01.5+01:00 a", b"1970-01-01T00:00:02.000000001Z \xff", b"no time"]

    lines = LogParser("").parse(raw, Redactor())

    assert [(each.time, each.text) for each in lines] == [
        (1_500_000_000, "a"),
        (2_000_000_001, "\ufffd"),
        (2_000_000_001, "no time"),
    ]


def test_a_secret_of_several_lines_is_masked_in_each():
    raw = [b"first-half", b"second-half", b"after"]

    lines = LogParser("").parse(raw, knowing("first-half\nsecond-half"))

    assert [each.text for each in lines] == ["[secret]", "[secret]", "after"]
