"""The page in Chromium. It draws on a canvas, so the screen's text is read from the frames that the page receives."""

import asyncio
from http.server import BaseHTTPRequestHandler

import pytest
from playwright.async_api import async_playwright
from yarl import URL

from tests.support.browser import FLAGS, MISSING, find_chromium
from tests.support.served import TIMEOUT_SECONDS, display_of, serving_workbench
from tests.support.serving import serving

pytestmark = pytest.mark.skipif(not find_chromium(), reason=MISSING)

_TRY_SOCKET = """url => new Promise(done => {
    const socket = new WebSocket(url);
    socket.onopen = () => done("opened");
    socket.onerror = () => done("refused");
})"""
_TRY_FRAME = """url => new Promise(done => {
    const frame = Object.assign(document.createElement("iframe"), {src: url, onload: () => done()});
    document.body.append(frame);
})"""


class OtherSite(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<p>Another site</p>")

    def log_message(self, *_):
        pass


@pytest.fixture
async def page():
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=find_chromium(), args=FLAGS)
        context = await browser.new_context(
            viewport={"width": 1300, "height": 700}, permissions=["clipboard-read", "clipboard-write"]
        )
        context.set_default_timeout(TIMEOUT_SECONDS * 1000)
        yield await context.new_page()
        await browser.close()


async def test_a_link_opens_its_update_read_only_and_no_other_site_gets_in(deployed, page):
    display, requested, errors = display_of(page), [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda said: "Content Security Policy" in said.text and errors.append(said.text))
    async with serving_workbench(deployed.folder, "--max-connections=1") as served:
        await page.goto(f"{served.printed}&stack=dev&update=1")
        await display.see("read-only", "Update 1 succeeded", "first-part")

        assert page.url == f"{served.origin}/?stack=dev&update=1"
        assert await page.evaluate("document.cookie") == ""
        assert await page.evaluate("[...document.fonts].map(font => font.status)") == ["loaded"]
        await page.keyboard.press("u")
        await display.see("This workbench is read-only.")
        await page.keyboard.press("L")
        await display.see("Copied http")
        link = f"{served.origin}/?stack=dev&tab=history&update=1"
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while await page.evaluate("navigator.clipboard.readText()") != link:
                await page.evaluate("new Promise(requestAnimationFrame)")
        assert {str(URL(url).origin()) for url in requested if not url.startswith("data:")} == {served.origin}
        assert not errors

        # Another port is the same site for cookies, so the browser does send the token.
        with serving(OtherSite) as other:
            visitor = await page.context.new_page()
            await visitor.goto(other)
            socket_url = f"{served.origin.replace('http', 'ws')}/socket/"
            assert await visitor.evaluate(_TRY_SOCKET, socket_url) == "refused"
            async with visitor.expect_console_message(lambda said: "frame-ancestors" in said.text):
                await visitor.evaluate(_TRY_FRAME, served.origin)
        await visitor.goto(served.origin)
        await visitor.get_by_text("The limit of open workbenches is 1.").wait_for()
        assert len(served.workbenches()) == 1
    assert len(deployed.stack.history()) == 2


async def test_an_update_is_approved_with_the_typed_name_and_recorded_as_the_browsers(deployed, page):
    deployed.stack.set_config("stackdeck:guarded", "true")
    display = display_of(page)
    async with serving_workbench(deployed.folder, "--allow-updates") as served:
        await page.goto(served.printed)
        await display.see("updates allowed", "third-part", "planned in")
        await page.keyboard.press("u")
        await display.see("Type dev")
        await page.keyboard.type("dev\n")
        await display.see("Update 3 succeeded")
        await page.keyboard.press("4")
        await display.see("approved in a browser")
        await page.keyboard.press("e")
        await display.see("This is not allowed in the browser.")

    assert [each.environment.get("stackdeck.via") for each in deployed.stack.history()] == [
        "browser",
        None,
        None,
    ]
