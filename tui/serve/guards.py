"""The checks of every request, and the headers of every response. No answer repeats anything of the request."""

import hashlib
import hmac
import secrets

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler

from tui.serve.address import Site

_NO_TOKEN = "This needs the token. Open the URL that `stackdeck serve` printed, and then this link again."


class Guards:
    def __init__(self, site: Site) -> None:
        self.token = secrets.token_urlsafe(32)
        self._site = site
        # Browsers share a host's cookies between its ports, so each server needs a name of its own.
        name = f"stackdeck-{hashlib.sha256(site.url.encode()).hexdigest()[:8]}"
        self._cookie = f"__Host-{name}" if site.is_secure else name

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get(hdrs.HOST, "").lower()
        if host not in self._site.hosts:
            raise web.HTTPMisdirectedRequest(text="This server doesn't answer to that host name.")
        # A browser sends no Origin when it follows a link, and always sends one for a socket.
        origin = request.headers.get(hdrs.ORIGIN)
        is_socket = request.match_info.route.name == "socket"
        if (origin is not None or is_socket) and origin != f"{self._site.scheme}://{host}":
            raise web.HTTPForbidden(text="Only this server's own page may ask for that.")
        if request.match_info.route.name == "page" and "token" in request.query:
            return self._exchange_token(request)
        if not self._is_token(request.cookies.get(self._cookie, "")):
            raise web.HTTPForbidden(text=_NO_TOKEN)
        return await handler(request)

    def _is_token(self, given: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), self.token.encode())

    def _exchange_token(self, request: web.Request) -> web.Response:
        """Set the cookie, and redirect to the same link without the token."""
        if not self._is_token(request.query["token"]):
            raise web.HTTPForbidden(text="The token is wrong. It changes each time that the server starts.")
        link = request.rel_url.without_query_params("token")
        response = web.Response(status=303, headers={hdrs.LOCATION: str(link)})
        # With Strict, a link that is clicked in a chat or a pull request would come without the cookie.
        response.set_cookie(
            self._cookie, self.token, httponly=True, samesite="Lax", secure=self._site.is_secure
        )
        return response

    async def add_headers(self, _: web.Request, response: web.StreamResponse) -> None:
        policy = (
            "default-src 'none'",
            "script-src 'self'",
            # The terminal writes its own style elements.
            "style-src 'self' 'unsafe-inline'",
            "font-src 'self'",
            "img-src data:",
            "connect-src 'self'",
            "base-uri 'none'",
            "form-action 'none'",
            "frame-ancestors 'none'",
        )
        response.headers.update(
            {
                "Content-Security-Policy": "; ".join(policy),
                "X-Frame-Options": "DENY",
                "X-Content-Type-Options": "nosniff",
                "Referrer-Policy": "no-referrer",
                "Cross-Origin-Opener-Policy": "same-origin",
                "Cross-Origin-Resource-Policy": "same-origin",
                "Cache-Control": "no-store",
                "Server": "stackdeck",
            }
        )
