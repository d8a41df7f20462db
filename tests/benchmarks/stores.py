"""How an update's cost grows with its size, and with the distance to its store."""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median
from urllib.request import ProxyHandler, Request, build_opener

from tests.benchmarks.results import at_most, megabytes, row, seconds, timed
from tests.benchmarks.world import CONFIG_MAPS, World, run
from tests.support.projects import STACKDECK
from tests.support.serving import running

UP = "up", "--yes", "--skip-preview"
DELAY = 0.05

# The real command, which at its end says its peak memory and the bytes that it gave the store.
COUNTING = """
import atexit, json, resource, sys
from engine.state.local import LocalStore
from tui.cli.main import main

written = []

def counted(method):
    def count(store, *arguments):
        written.extend(len(each) for each in arguments if isinstance(each, bytes))
        return method(store, *arguments)
    return count

for name in "put", "put_if", "append":
    setattr(LocalStore, name, counted(getattr(LocalStore, name)))

@atexit.register
def report():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(json.dumps([peak, sum(written)]))

main()
"""


def scaling(world: World) -> Iterator[str]:
    found = {}
    for count in 1000, 10_000:
        world.fresh_cluster()
        folder = world.shop(CONFIG_MAPS.format(count=count)).folder
        began = time.perf_counter()
        said = run([sys.executable, "-P", "-c", COUNTING, *UP], folder)
        creating = time.perf_counter() - began
        comparing = timed(lambda folder=folder: run([*STACKDECK, "preview", "--expect-no-changes"], folder))
        found[count] = creating, comparing, *json.loads(said.splitlines()[-1])
    names = (
        "Creating 10,000 ConfigMaps: time",
        "… the next preview",
        "… peak memory",
        "… bytes written to the store",
    )
    units = seconds, seconds, megabytes, megabytes
    for name, large, small, unit in zip(names, found[10_000], found[1000], units, strict=True):
        yield at_most(name, large, "1,000", small, 12, unit)


@contextmanager
def distant_s3() -> Iterator[str]:
    import logging

    from moto.moto_server.werkzeug_app import create_backend_app
    from werkzeug.serving import make_server

    moto = create_backend_app("s3")

    def delayed(environment, respond):
        time.sleep(DELAY)
        return moto(environment, respond)

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with running(make_server("127.0.0.1", 0, delayed, threaded=True)) as server:
        os.environ.update(
            AWS_ACCESS_KEY_ID="fake",
            AWS_SECRET_ACCESS_KEY="fake",
            AWS_ENDPOINT_URL=server.url,
            no_proxy="127.0.0.1",
        )
        build_opener(ProxyHandler({})).open(Request(f"{server.url}/state", method="PUT")).close()
        yield server.url


def slow_bucket(world: World) -> Iterator[str]:
    world.fresh_cluster()
    near, far = [], []
    with distant_s3() as endpoint:
        for turn in range(3):
            bucket = f"s3://state/{turn}?endpoint={endpoint}&region=us-east-1&s3ForcePathStyle=true"
            for times, backend in (near, ""), (far, bucket):
                folder = world.shop(CONFIG_MAPS.format(count=200), backend=backend).folder
                times.append(timed(lambda folder=folder: run([*STACKDECK, *UP], folder)))
    ours, local = median(far), median(near)
    work = "Creating 200 ConfigMaps, on S3 with 50 ms a request"
    result = f"2× {ours - 2 * local:+.2f} s"
    yield row(work, seconds(ours), f"a folder: {seconds(local)}", result, "≤ 2× + 1 s", ours <= 2 * local + 1)
