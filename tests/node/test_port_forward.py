import asyncio
import hashlib
import os
import socket
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.support.cluster import until
from tests.support.live_view import live_view, running_pods
from tests.support.real_node.images import BUSYBOX

SERVER = f"""
    script = "mkdir /www; hostname > /www/name; nc -ll -p 7000 -e cat & exec httpd -f -p 8080 -h /www"
    container = {{
        "name": "web",
        "image": "{BUSYBOX}",
        "command": ["sh", "-c", script],
        "ports": [{{"name": "http", "container_port": 8080}}],
        "readiness_probe": {{"tcp_socket": {{"port": 8080}}, "period_seconds": 1}},
    }}
    labels = {{"app": "web"}}
    pod = {{"containers": [container], "termination_grace_period_seconds": 0}}
    template = {{"metadata": {{"labels": labels}}, "spec": pod}}
    k8s.apps.v1.Deployment("web", spec={{"selector": {{"match_labels": labels}}, "template": template}})
    k8s.core.v1.Service("web", spec={{"selector": labels, "ports": [{{"port": 80, "target_port": "http"}}]}})
"""


async def name_behind(forward):
    def fetch():
        return build_opener(ProxyHandler({})).open(f"http://{forward.address}/name", timeout=20).read()

    return (await asyncio.to_thread(fetch)).decode().strip()


async def test_forwards_to_a_pod_a_workload_and_a_service_outlive_the_pod_and_end_with_the_view(
    shop, cluster
):
    shop.write(SERVER)
    await shop.up()
    web = shop.urn("apps/v1:Deployment", "web")
    async with live_view(shop) as live:
        [first] = await until(lambda: running_pods(live, web))
        targets = (first.key, "8080"), (web, "http"), (shop.urn("core/v1:Service", "web"), "80")
        forwards = [await live.forward(key, port) for key, port in targets]
        assert [await name_behind(each) for each in forwards] == [first.name] * 3

        cluster.delete(shop.path("pods", first.name))
        [second] = await until(lambda: [each for each in running_pods(live, web) if each.name != first.name])
        assert [await name_behind(each) for each in forwards] == [second.name] * 3
        assert [(each.pod, each.error) for each in live.live_snapshot().forwards] == [(second.name, "")] * 3

        unheard = await live.forward(web, "9")
        with pytest.raises(OSError, match="reset"):
            await name_behind(unheard)
        assert live.live_snapshot().forwards[-1].error == "nothing listens on that port in the pod"

        reader, writer = await asyncio.open_connection(
            "127.0.0.1", (await live.forward(web, "7000")).local_port
        )
        writer.write(b"open\n")
        assert await reader.readline() == b"open\n"
    with pytest.raises(ConnectionResetError):
        await reader.read()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", forwards[0].local_port))


async def test_a_large_transfer_arrives_whole_in_both_directions(shop):
    shop.write(SERVER.replace("mkdir /www;", "mkdir /www; seq 3000000 > /www/large;"))
    await shop.up()
    web, sent = shop.urn("apps/v1:Deployment", "web"), os.urandom(8 << 20)
    async with live_view(shop) as live:
        reader, writer = await asyncio.open_connection(
            "127.0.0.1", (await live.forward(web, "7000")).local_port
        )
        writer.write(sent)
        writer.write_eof()
        assert hashlib.sha256(await reader.readexactly(len(sent))).digest() == hashlib.sha256(sent).digest()
        writer.close()

        reader, writer = await asyncio.open_connection(
            "127.0.0.1", (await live.forward(web, "http")).local_port
        )
        writer.write(b"GET /large HTTP/1.0\r\n\r\n")
        body = (await reader.read()).partition(b"\r\n\r\n")[2]
        writer.close()
        is_whole = body == b"".join(b"%d\n" % each for each in range(1, 3000001))
        assert is_whole, len(body)
        assert [each.error for each in live.live_snapshot().forwards] == ["", ""]
