from collections import defaultdict
from contextlib import aclosing

from engine.model.logs import MAX_LINE_LENGTH, LogSource
from tests.support.cluster import until
from tests.support.live_view import live_view, running_pods
from tests.support.real_node.images import BUSYBOX

WORKLOAD = f"""
    k8s.core.v1.Secret("key", string_data={{"key": "swordfish"}})
    container = {{"name": "main", "image": "{BUSYBOX}", "command": ["sh", "-c", SCRIPT]}}
    labels = {{"app": "web"}}
    pod = {{"containers": [container], "termination_grace_period_seconds": 0}}
    template = {{"metadata": {{"labels": labels}}, "spec": pod}}
    spec = {{"replicas": COUNT, "selector": {{"match_labels": labels}}, "template": template}}
    k8s.apps.v1.Deployment("web", metadata={{"annotations": {{"pulumi.com/skipAwait": "true"}}}}, spec=spec)
"""


async def deploy(shop, script, replicas):
    shop.write(WORKLOAD.replace("SCRIPT", repr(script)).replace("COUNT", str(replicas)))
    await shop.up()
    return shop.urn("apps/v1:Deployment", "web")


def sources(live, key):
    return lambda: [
        LogSource(each.key, "main", each.name) for each in live.live_snapshot().family(key) if each.containers
    ]


async def test_a_new_pod_joins_and_no_line_is_lost_or_repeated(shop, cluster):
    web = await deploy(shop, "n=0; while :; do n=$((n+1)); echo $n; sleep 0.1; done", 2)
    numbers = defaultdict(list)
    async with live_view(shop) as live, aclosing(live.logs(sources(live, web))) as updates:

        async def read_until(pods):
            while len(numbers) < pods or min(map(len, numbers.values())) < 5:
                lines = (await anext(updates)).lines
                assert [each.time for each in lines] == sorted(each.time for each in lines)
                for line in lines:
                    numbers[line.label].append(int(line.text))

        await read_until(2)
        cluster.delete(shop.path("pods", (await until(lambda: running_pods(live, web)))[0].name))
        await read_until(3)

    for each in numbers.values():
        assert each == list(range(1, len(each) + 1))


async def test_a_restart_adds_its_lines_once_and_secrets_in_long_lines_are_masked(shop):
    # The runtime stores a line in pieces of 16 KiB. One secret is across two of them, and one across the cut.
    cut, piece = MAX_LINE_LENGTH - 4, 16384 - MAX_LINE_LENGTH - 9
    prints = f"printf '%0{cut}dswordfish%0{piece}dswordfish\\n' 0 0; echo key swordfish"
    web = await deploy(shop, f"{prints}; mkdir /dev/shm/ran 2>/dev/null && exec sleep 2; exec sleep 600", 1)
    texts = []
    async with live_view(shop) as live:
        async with aclosing(live.logs(sources(live, web))) as updates:
            while len(texts) < 4:
                texts += [each.text for each in (await anext(updates)).lines]
        async with aclosing(live.logs(sources(live, web), previous=True)) as updates:
            while len(texts) < 6:
                texts += [each.text for each in (await anext(updates)).lines]

    assert texts == [f"{'0' * cut} … (cut)", "key [secret]"] * 3
