"""A container's log, its log from before a restart, and a shell in it."""

import asyncio
from contextlib import aclosing, asynccontextmanager

import pytest

from engine.model.logs import LogSource
from tests.e2e.test_terminal import DOWN, terminal  # noqa: F401
from tests.node.scenarios import (
    EXIT_CODE,
    LAST_LINE,
    PROBE,
    TIMEOUT_SECONDS,
    container,
    crashing,
    server,
    template,
    updating,
    workload,
)
from tests.support.cluster import until

both_nodes = pytest.mark.both_nodes


@asynccontextmanager
async def live_pod(shop, is_wanted=lambda _: True):
    """Gives the live view, and its pod once that is as wanted."""
    live = shop.stack.live(lambda: None)
    try:
        assert await live.sync()

        def pods():
            return [
                each
                for each in live.live_snapshot().objects.values()
                if each.kind == "Pod" and is_wanted(each)
            ]

        yield live, (await until(pods, "the pod"))[0]
    finally:
        await live.close()


async def log_lines(live, pod, *, previous=False):
    async with aclosing(live.logs(lambda: [LogSource(pod.key, "main")], previous=previous)) as updates:
        async for update in updates:
            for line in update.lines:
                yield line.text


@both_nodes
async def test_a_log_is_followed(shop, node):
    shop.write(
        workload(template(container('i=0; while sleep 1; do echo "still running ($((i += 1)))"; done')))
    )
    await shop.up()

    async with live_pod(shop) as (live, pod), aclosing(log_lines(live, pod)) as lines:
        # More lines than the container can have written by now.
        last = f"still running ({ {'real': 15, 'simulated': 2}[node] })"
        seen = [await anext(lines)]
        while not seen[-1].endswith(last):
            seen.append(await anext(lines))

    counts = [line.rpartition("(")[2] for line in seen if "still running" in line]
    assert counts == [f"{number})" for number in range(1, len(counts) + 1)]


@both_nodes
async def test_a_crash_loop_has_its_cause_and_its_last_log_in_the_live_view(shop, node):
    shop.write(workload(template(crashing(readinessProbe=PROBE))))

    async with updating(shop) as update:
        await update.says("pod web-")
        async with live_pod(shop, lambda pod: pod.status == "CrashLoopBackOff") as (live, pod):
            assert pod.explanation == f"it last ended with exit code {EXIT_CODE[node]}"
            async with asyncio.timeout(TIMEOUT_SECONDS), aclosing(log_lines(live, pod)) as lines:
                while await anext(lines) != LAST_LINE[node]:
                    pass


async def test_the_previous_log_is_that_of_the_run_before_the_restart(shop):
    script = (
        "if mkdir /data/ran 2>&-; then echo first run; exit 1; fi; echo second run; exec httpd -f -p 8080"
    )
    main = container(script, readinessProbe=PROBE, volumeMounts=[{"name": "data", "mountPath": "/data"}])
    shop.write(workload(template(main, volumes=[{"name": "data", "emptyDir": {}}])))
    await shop.up()

    async with live_pod(shop) as (live, pod), aclosing(log_lines(live, pod)) as current:
        assert pod.restarts == 1
        assert await anext(current) == "second run"
        async with aclosing(log_lines(live, pod, previous=True)) as previous:
            assert await anext(previous) == "first run"


@both_nodes
async def test_the_shell_key_opens_a_shell_in_the_pod_except_in_the_sandbox(shop, cluster, node, terminal):  # noqa: F811
    shop.write(workload(template(server())))
    await shop.up()
    [pod] = (each["metadata"]["name"] for each in cluster.items(shop.path("pods")))
    workbench = terminal(shop.folder, size=(160, 40))
    workbench.see("no changes")
    workbench.press("2")
    workbench.see("1/1 ready")
    workbench.press(DOWN * 5)
    workbench.see("x shell")

    workbench.press("x")

    if node == "simulated":
        workbench.see("the sandbox runs no containers")
        workbench.press("\r")
    else:
        workbench.see("built-in shell")
        workbench.press('echo "in $(hostname) on $(tty), $((6 * 7))"\r')
        workbench.see(f"in {pod} on /dev/pts/0, 42")
        workbench.press("exit\r")
    workbench.see("1/1 ready")
    assert workbench.end(lambda: workbench.press("q")) == 0
