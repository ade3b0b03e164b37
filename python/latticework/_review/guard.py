"""The middleware that keeps every other site, user and program away from the page.

The secret is the first part of every path. A cookie would not do, since a browser sends those to
all the ports of a host.
"""

from hmac import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


class Guard:
    """Wraps the application, which then sees its paths without the secret."""

    def __init__(self, app: ASGIApp, port: int, secret: str) -> None:
        self._app, self._secret = app, secret.encode()
        self._hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}

    def _refusal(self, scope: Scope, secret: str, path: str) -> str | None:
        headers = Headers(scope=scope)
        if len(hosts := headers.getlist("host")) != 1 or hosts[0] not in self._hosts:
            return "This page answers only under the name 127.0.0.1 or localhost."
        if not compare_digest(secret.encode(errors="replace"), self._secret):
            return "Open the link that `latticework review` printed. Each run has a new one."
        is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        is_opened = path == "/" and scope["method"] == "GET"  # The link may be clicked anywhere.
        if set(headers.getlist("origin")) - {f"http://{hosts[0]}"} or (
            is_foreign and not is_opened
        ):
            return "Other sites may not use this page."
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer a request, with the headers that every answer has."""

        async def guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        secret, slash, rest = scope["path"].removeprefix("/").partition("/")
        if refusal := self._refusal(scope, secret if slash else "", slash + rest):
            await PlainTextResponse(refusal, 403)(scope, receive, guarded)
        else:
            await self._app({**scope, "path": slash + rest}, receive, guarded)
