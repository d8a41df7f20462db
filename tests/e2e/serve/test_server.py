"""The guards and the processes, through a plain HTTP and WebSocket client."""

import asyncio
import base64
import json
import re
import signal
import socket
import ssl
import subprocess
from contextlib import asynccontextmanager

import aiohttp
import pytest
from yarl import URL

from engine.api.project import OpenProject
from tests.support.cluster import until
from tests.support.processes import is_alive
from tests.support.served import TIMEOUT_SECONDS, Display, serving_workbench


@pytest.fixture
async def client():
    async with aiohttp.ClientSession(cookie_jar=aiohttp.DummyCookieJar()) as session:
        yield session


async def credentials(client, served) -> dict[str, str]:
    async with client.get(served.printed, allow_redirects=False) as response:
        return {"Cookie": response.headers["Set-Cookie"].partition(";")[0], "Origin": served.origin}


@asynccontextmanager
async def tab(client, served, link=""):
    url = f"{served.origin}/socket/{link.encode().hex()}?width=150&height=40"
    async with client.ws_connect(url, headers=await credentials(client, served)) as connection:
        display = Display()

        async def read():
            async for message in connection:
                display.feed(message.data)

        display.press = lambda keys: connection.send_json(["stdin", keys])
        display.connection, display.reading = connection, asyncio.create_task(read())
        yield display
    await asyncio.wait_for(display.reading, TIMEOUT_SECONDS)


async def test_every_route_checks_the_token_the_host_and_the_origin(offline_shop, client):
    async with serving_workbench(offline_shop.folder) as served:

        async def get(path, headers):
            async with client.get(served.origin + path, headers=headers, allow_redirects=False) as response:
                assert "frame-ancestors 'none'" in response.headers["Content-Security-Policy"]
                assert response.headers["Referrer-Policy"] == "no-referrer"
                await response.read()
                return response

        assert URL(served.origin).host == "127.0.0.1"
        entered = await get(f"/?update=2&token={served.token}", {})
        assert (entered.status, entered.headers["Location"]) == (303, "/?update=2")
        assert {"HttpOnly", "SameSite=Lax"} <= set(entered.headers["Set-Cookie"].split("; "))
        good = await credentials(client, served)
        for path in "/", "/static/textual.js", "/static/mono.ttf", "/socket/", "/download/x":
            for headers, status in (
                ({"Origin": served.origin}, 403),
                ({**good, "Cookie": good["Cookie"][:-1]}, 403),
                ({**good, "Origin": "http://127.0.0.1:1"}, 403),
                ({**good, "Origin": "null"}, 403),
                ({**good, "Host": "other.test"}, 421),
            ):
                assert (await get(path, headers)).status == status, (path, headers)
        for path, status in {
            "/": 200,
            "/static/textual.js": 200,
            "/static/": 404,
            "/static/..%2Fserver.py": 404,
            "/download/x": 404,
            "/?token=é": 403,
            "/?stack=a;b": 400,
            "/?ping=x": 400,
            f"/socket/{b'stack=$(id)'.hex()}": 400,
            "/socket/?width=wide": 400,
        }.items():
            assert (await get(path, good)).status == status, path
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await client.ws_connect(f"{served.origin}/socket/", headers={"Cookie": good["Cookie"]})
        assert not served.workbenches()

        # The fixture checks that the token is not in what the server logs about this.
        reader, writer = await asyncio.open_connection("127.0.0.1", URL(served.origin).port)
        writer.write(f"GET /?token={served.token} HTTP/9\r\n\r\n".encode())
        assert b" 400 " in await reader.readline()
        writer.close()


async def test_connections_and_messages_are_limited_and_a_process_ends_with_its_socket(offline_shop, client):
    async with serving_workbench(offline_shop.folder, "--max-connections=1") as served:
        async with tab(client, served, "tab=gitops") as display:
            await display.see("not set up", "read-only")
            await display.press("p")
            await display.see("This workbench is read-only.")
            (process,) = served.workbenches()
            assert served.token not in json.dumps([process.cmdline(), process.environ()])
            headers = await credentials(client, served)
            async with client.ws_connect(f"{served.origin}/socket/", headers=headers) as extra:
                assert "The limit of open workbenches is 1." in (await extra.receive(TIMEOUT_SECONDS)).extra
        # A reload comes before the old workbench has ended.
        async with tab(client, served) as display:
            await display.see("read-only")
            assert not is_alive(process)
            (process,) = served.workbenches()
            await display.press("j" * 70_000)
            await asyncio.wait_for(display.reading, TIMEOUT_SECONDS)
        await until(lambda: not is_alive(process))


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGKILL])
async def test_a_process_ends_with_the_server(offline_shop, client, number):
    async with serving_workbench(offline_shop.folder) as served, tab(client, served) as display:
        await display.see("shop / dev")
        (process,) = served.workbenches()
        served.process.send_signal(number)
        await asyncio.wait_for(served.process.wait(), TIMEOUT_SECONDS)
        await until(lambda: not is_alive(process))


async def test_a_reader_gets_no_secret_and_writes_nothing(deployed, client, secret, home, backend):
    def files():
        found = (path for folder in (home, backend, deployed.folder) for path in folder.rglob("*"))
        kept = (path for path in found if path.suffix in (".json", ".yaml") and "preload" not in path.parts)
        return {path: path.read_bytes() for path in kept}

    project = OpenProject(deployed.folder)
    project.create_stack("prod")
    project.open("prod").set_config("password", f"{secret}-of-prod", secret=True)
    before = files()
    async with (
        serving_workbench(deployed.folder) as served,
        tab(client, served, "stack=dev&tab=outputs") as display,
    ):
        await display.see("read-only", "1 output", "planned in")
        assert not any(offer in display.text for offer in ("reveal", "u update"))
        await display.press("v")
        await display.see("This is not allowed in the browser. Use")
        await display.press("y")
        await display.see("this is not allowed in the browser")
        await display.press(f"/{secret[:-1]}")
        await display.see("Nothing matches.")
        await display.press("\x15\r4L")
        await display.see("2 updates")
        await display.press("jL")
        await display.see(f"Copied {served.origin}/?stack=dev&tab=history&update=1")
        await display.press(":Theme: light\rs")
        await display.see("Stacks of shop")
        assert "n new" not in display.text
        await display.press("\r5")
        await display.see("1 value")
        await display.press("=\r")
        await display.see("dev → prod", "Differences", "password")
        await display.press("Y")
        await display.see("Copied the comparison")
        await display.press("q")
        await asyncio.wait_for(display.reading, TIMEOUT_SECONDS)

    copied = [base64.b64decode(each) for each in re.findall(rb"\x1b\]52;c;([^\a]*)", display.received)]
    assert b"password" in copied[-1]
    assert not any(secret.encode() in each for each in (display.received, *copied))
    assert files() == before


async def test_the_passphrase_is_never_asked_for(deployed, client, monkeypatch):
    monkeypatch.delenv("PULUMI_CONFIG_PASSPHRASE")
    async with (
        serving_workbench(deployed.folder, "--allow-updates") as served,
        tab(client, served) as display,
    ):
        await display.see("Start `stackdeck serve` with PULUMI_CONFIG_PASSPHRASE set.")
        await display.press("f")
        await display.see("This is not allowed in the browser.")


async def test_a_link_opens_a_stack_of_the_grid(deployed, client):
    link = "project=shop&stack=dev&update=1"
    async with serving_workbench(deployed.folder.parent) as served, tab(client, served, link) as display:
        await display.see("read-only", "Update 1 succeeded", "first-part")
        await display.press("L")
        await display.see("/?project=shop&stack=dev&tab=history&update=1")


async def test_an_update_goes_to_its_end_after_its_tab_is_closed(offline_shop, client, tmp_path):
    began, go_on = tmp_path / "began", tmp_path / "go-on"
    offline_shop.write(f"""
        import pathlib, time
        if not pulumi.runtime.is_dry_run():
            pathlib.Path("{began}").touch()
            while not pathlib.Path("{go_on}").exists():
                time.sleep(0.02)
        pulumi.ComponentResource("shop:index:Part", "late-part")
        pulumi.export("done", True)
    """)
    async with serving_workbench(offline_shop.folder, "--allow-updates") as served:
        async with tab(client, served) as display:
            await display.see("late-part", "planned in")
            await display.press("u")
            await display.see(" yes ")
            await display.press("y")
            await until(began.exists)
            (process,) = served.workbenches()
        # A second tab takes a while to open, so the first has learnt of the closing by then.
        async with tab(client, served) as display:
            await display.see("Locked")
        go_on.touch()
        await until(lambda: not is_alive(process))

    assert [each.succeeded for each in offline_shop.stack.history()] == [True]
    assert offline_shop.stack.snapshot().outputs == {"done": True}
    assert not offline_shop.stack.holders()


async def test_a_question_counts_as_no_after_its_tab_is_closed(offline_shop, client):
    offline_shop.write("""
        from pulumi import dynamic

        class Notes(dynamic.ResourceProvider):
            def create(self, inputs):
                return dynamic.CreateResult("note", {})

        class Note(dynamic.Resource):
            pass

        Note(Notes(), "first", {}).id.apply(lambda _: Note(Notes(), "late", {}))
    """)
    async with serving_workbench(offline_shop.folder, "--allow-updates") as served:
        async with tab(client, served) as display:
            await display.see("first", "planned in")
            await display.press("u")
            await display.see(" yes ")
            await display.press("y")
            await display.see("The preview couldn't show this step")
            (process,) = served.workbenches()
        await until(lambda: not is_alive(process))

    assert [each.succeeded for each in offline_shop.stack.history()] == [False]
    assert "was not approved" in offline_shop.stack.report(1).diagnostics[0].message
    assert not offline_shop.stack.holders()


async def test_the_cookie_is_secure_under_tls(offline_shop, client, tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*make.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    trusted = ssl.create_default_context(cafile=certificate)

    async with (
        serving_workbench(offline_shop.folder, f"--tls-cert={certificate}", f"--tls-key={key}") as served,
        client.get(served.printed, ssl=trusted, allow_redirects=False) as response,
    ):
        cookie = response.headers["Set-Cookie"]

    assert served.origin.startswith("https://")
    assert cookie.startswith("__Host-")
    assert "Secure" in cookie.split("; ")


async def test_behind_a_proxy_only_the_public_name_is_answered(offline_shop, client):
    arguments = "--behind-proxy", "--public-url=https://deck.example.test"
    async with serving_workbench(offline_shop.folder, *arguments) as served:
        assert served.origin == "https://deck.example.test"
        url = f"http://127.0.0.1:{served.port()}/?token={served.token}"
        async with client.get(url, allow_redirects=False) as response:
            assert response.status == 421
        async with client.get(url, headers={"Host": "deck.example.test"}, allow_redirects=False) as response:
            assert "Secure" in response.headers["Set-Cookie"].split("; ")


def test_a_port_in_use_gets_one_line(offline_shop):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = offline_shop.run("serve", f"--port={taken.getsockname()[1]}", status=1)

    assert "Address already in use" in done.stderr
