"""The middleware that every request passes first.

FastAPI reads a body before it runs any dependency. So credentials, sizes and load are judged here,
from the head alone, and the application sees a request only once all of it has arrived.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from starlette.datastructures import Headers, QueryParams
from starlette.routing import compile_path
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from latticework._http.protocol import Route
from latticework._http.server import transfer
from latticework._http.server.capacity import Limits, Pool, Slots
from latticework._http.server.connections import Connection
from latticework._http.server.metrics import Metrics
from latticework._http.server.refusals import Refusal
from latticework._store.audit import credential_in_use
from latticework._store.credentials import Credential, CredentialFile
from latticework._store.role import Role

_JSON_BYTES = 2 << 20
_BYTES_A_SLOT = 512 << 10  # A body that is held in memory takes one more slot for so many bytes.

_log = logging.getLogger("latticework.server")


@dataclass(frozen=True)
class Rule:
    """The terms on which the gate admits requests for a route."""

    route: Route
    pool: Pool = Pool.WORK
    lane: asyncio.Semaphore | None = None  # Limits how many of the admitted requests run at once.
    binary_bytes: int = 0  # The cap on the body, if that is binary and not JSON.
    query: tuple[str, ...] = ()  # The parameters that the URL may have.
    is_public: bool = False

    @property
    def most_bytes(self) -> int:
        return self.binary_bytes or (_JSON_BYTES if self.route.method in ("POST", "PUT") else 0)


def _authorize(credential: Credential, rule: Rule, query: QueryParams) -> None:
    """Check the role. An upload with `replace` erases messages, so it needs an administrator."""
    erases = any(value not in ("0", "false") for value in query.getlist("replace"))
    role = Role.ADMIN if erases and "replace" in rule.query else rule.route.role
    if role and not credential.allows(role):
        raise Refusal(
            "forbidden",
            f"this needs the role {role}, and the credential {credential.name} "
            f"has only {' and '.join(credential.roles)}",
        )


@dataclass
class _Visit:
    """What the log says of a request. It holds none of the client's text, which may be secret."""

    route: str = "-"
    who: str = "-"
    problem: str = ""


class Gate:
    """Wraps the application, to admit or refuse each request and to count and log it."""

    def __init__(
        self, app: ASGIApp, rules: list[Rule], folder: Path, limits: Limits, metrics: Metrics
    ) -> None:
        self._app = app
        self._rules = [(compile_path(rule.route.path)[0], rule) for rule in rules]
        self._folder = folder
        self._limits = limits
        self._metrics = metrics
        self._credentials = CredentialFile(folder)
        self._slots = {pool: Slots(count) for pool, count in limits.slots.items()}
        for pool, slots in self._slots.items():
            metrics.slots.labels(pool.name.lower()).set_function(slots.used)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, visit, reply = time.perf_counter(), _Visit(), transfer.Reply(self._folder)
        connection: Connection = scope["state"]["connection"]
        connection.renew()
        async with AsyncExitStack() as admitted:
            try:
                await self._answer(scope, receive, reply, visit, admitted)
            except Exception as error:
                await self._refusal(error, visit).response()(scope, receive, reply.take)
            connection.start_clock()
            await reply.deliver(send, connection.closed)
            visit.problem += " unread" * connection.closed.is_set()
        seconds = time.perf_counter() - started
        self._metrics.count_request(visit.route, reply.status, seconds)
        if visit.route != "GET /health":
            fields = (scope["client"] or "-")[0], visit.who, visit.route, reply.status, reply.size
            _log.info("%s %s %s %d %d B %.1f ms%s", *fields, seconds * 1e3, visit.problem)

    def _refusal(self, error: Exception, visit: _Visit) -> Refusal:
        """Choose the response to an error. A stranger is not told the details of a fault."""
        refusal = Refusal.of(error, self._folder)
        is_fault = refusal.status >= 500 and refusal.code != "busy"
        visit.problem = f" {refusal.code}" + f": {refusal}" * is_fault
        if is_fault and visit.who == "-":
            return Refusal("internal", "the server cannot check credentials; its log says why")
        return refusal

    def _authenticate(self, headers: Headers) -> Credential:
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise Refusal("unauthorized", "the request has no bearer credential")
        if (credential := self._credentials.find(secret.strip())) is None:
            raise Refusal("unauthorized", "the credential is unknown, or has been revoked")
        if credential.has_expired:
            raise Refusal("unauthorized", f"the credential expired at {credential.expires}")
        return credential

    async def _answer(
        self,
        scope: Scope,
        receive: Receive,
        reply: transfer.Reply,
        visit: _Visit,
        admitted: AsyncExitStack,
    ) -> None:
        rules = {x.route.method: x for path, x in self._rules if path.fullmatch(scope["path"])}
        if rule := rules.get(scope["method"]):
            visit.route = f"{rule.route.method} {rule.route.path}"
            if rule.is_public:
                await self._app(scope, _replay(b""), reply.take)
                return
        headers = Headers(scope=scope)
        credential = self._authenticate(headers)
        visit.who = scope["state"]["credential"] = credential.name
        scope["state"]["is_admin"] = credential.allows(Role.ADMIN)
        admitted.callback(credential_in_use.reset, credential_in_use.set(credential.name))
        if not rules:
            raise Refusal("no_route", "there is no such route; /v1/openapi.json lists them")
        if rule is None:
            refusal = Refusal("wrong_method", f"this route takes only {' and '.join(rules)}")
            refusal.headers["Allow"] = ", ".join(rules)
            raise refusal
        _authorize(credential, rule, query := QueryParams(scope["query_string"]))
        if query.keys() - set(rule.query):  # A misspelt option must not be ignored.
            raise Refusal(
                "bad_request",
                f"this route's query may have {' and '.join(rule.query) or 'nothing'}",
            )
        is_chunked = "transfer-encoding" in headers
        size = rule.most_bytes if is_chunked else int(headers.get("content-length", 0))
        if size > rule.most_bytes:
            raise transfer.too_large(rule.most_bytes)
        is_upload = rule.pool is Pool.UPLOADS
        cost = 1 if is_upload else 1 + size // _BYTES_A_SLOT
        admitted.enter_context(self._slots[rule.pool].taken(credential.name, cost))
        admitted.enter_context(scope["state"]["connection"].held())
        chunks = transfer.chunks_of(receive, rule.most_bytes, self._limits.timeout_seconds)
        body = b""
        if is_upload:
            spool = admitted.enter_context(transfer.new_spool(self._folder))
            await transfer.spool_body(chunks, spool)
            scope["state"]["spool"] = spool
        else:
            body = scope["state"]["body"] = await transfer.read_body(chunks)
            # After a large body, uvicorn notices that the client has gone only if it is asked.
            admitted.callback(asyncio.ensure_future(receive()).cancel)
        async with self._turn(rule.lane):
            if is_upload:  # The credential may have been revoked during a long transfer.
                self._authenticate(headers)
            await self._app(scope, _replay(body), reply.take)

    @asynccontextmanager
    async def _turn(self, lane: asyncio.Semaphore | None) -> AsyncIterator[None]:
        if lane is None:
            yield
            return
        try:
            async with asyncio.timeout(self._limits.timeout_seconds):
                await lane.acquire()
        except TimeoutError:
            raise Refusal("busy", "the server is still at work on earlier requests") from None
        try:
            yield
        finally:
            lane.release()


def _replay(body: bytes) -> Receive:
    """Return an ASGI `receive` that gives a body which has already been read."""

    async def receive() -> Message:
        return {"type": "http.request", "body": body}

    return receive
