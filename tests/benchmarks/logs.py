"""The real app with a busy log in view."""

import itertools
import random
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler
from statistics import quantiles

import psutil

from tests.benchmarks.results import at_most, megabytes, row
from tests.benchmarks.world import World, terminal
from tests.support.serving import running, web_server

PODS, RATE = 5, 5000

PROGRAM = f"""
k8s.core.v1.Secret("keys", string_data={{f"key{{n}}": f"a-password-{{n}}-to-mask" for n in range(10)}})
labels = {{"app": "web"}}
template = {{"metadata": {{"labels": labels}}, "spec": {{"containers": [{{"name": "web", "image": "web"}}]}}}}
spec = {{"replicas": {PODS}, "selector": {{"match_labels": labels}}, "template": template}}
k8s.apps.v1.Deployment("web", metadata={{"name": "web"}}, spec=spec)
"""

# The sandbox's logs have a line a second, so requests for logs go to another server.
APP = """
import sys, urllib3
from engine.kube.streams import Streams
from tui.cli.main import main

url, open_ = sys.argv.pop(), Streams._open
Streams._open = lambda streams, path, silence: (
    urllib3.request("GET", url, preload_content=False) if "/log?" in path else open_(streams, path, silence)
)
main()
"""


class Log(BaseHTTPRequestHandler):
    """Sends a chunk for each line, as a kubelet does. Each line has the moment at which it was due."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        began, rate = time.time(), self.server.rate / PODS
        with suppress(OSError):
            for number in itertools.count(-100) if rate else range(100):
                due = began + (max(0, number) / rate if rate else 0)
                time.sleep(max(0, due - time.time()))
                stamp = f"{datetime.fromtimestamp(due, UTC):%Y-%m-%dT%H:%M:%S.%f}000Z"
                line = f'{stamp} due={due:.3f} level=info msg="served a request" path=/cart/{number} status=200\n'
                self.wfile.write(b"%x\r\n%s\r\n" % (len(line), line.encode()))
            self.rfile.read()


def busy_log(world: World) -> Iterator[str]:
    shop = world.shop(PROGRAM)
    shop.run("up", "--yes", "--skip-preview")

    def measure(rate: int) -> tuple[float, float, int]:
        """Return the 95th percentile of a key's time, the share of the lines that was read, and the memory."""
        server, times, pauses = web_server(Log), [], random.Random(0)
        server.rate = rate
        with running(server), terminal(shop.folder, [sys.executable, "-P", "-c", APP, server.url]) as screen:
            screen.until("planned in")
            screen.child.send("2")
            screen.until("Logs")
            screen.child.send("]]")
            screen.until("due=")
            opened = time.time()
            screen.rest(3)
            for _ in range(150):
                began = time.perf_counter()
                screen.child.send("/")
                times.append(screen.until("▏") - began)
                screen.rest(pauses.uniform(0.05, 0.1))
                screen.child.send("\r")
                screen.until("wrap")
                screen.rest(pauses.uniform(0.05, 0.1))
            screen.child.send("t")
            screen.until(r"due=\d+\.\d{3}")
            newest = max(map(float, re.findall(rb"due=(\d+\.\d{3})", screen.seen)))
            share = (newest - opened) / (time.time() - opened)
            return quantiles(times, n=20)[-1], share, psutil.Process(screen.child.pid).memory_info().rss

    (idle, _, idle_memory), (busy, share, memory) = measure(0), measure(RATE)
    work = f"Key to paint, a log of {RATE:,} lines a second from {PODS} pods (95th percentile)"
    yield at_most(work, busy, "an idle log", idle, 2)
    yield row("… lines that had been read at the end", f"{share:.1%}", target="≥ 99%", met=share >= 0.99)
    yield at_most("… memory", memory, "an idle log", idle_memory, 1.25, megabytes)
