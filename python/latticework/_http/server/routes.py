"""The FastAPI application. An endpoint's docstring goes into the OpenAPI description."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, NoReturn, TypeVar

from fastapi import FastAPI, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from latticework import __version__
from latticework._base.compute import parameter_set
from latticework._base.errors import Error
from latticework._base.report import Report
from latticework._formats.header import Header
from latticework._http import answers
from latticework._http.protocol import BINARY, MOST_TOKEN_BYTES, Route
from latticework._http.server import request_models as models
from latticework._http.server.arrivals import Arrivals
from latticework._http.server.capacity import Pool
from latticework._http.server.gate import Rule
from latticework._http.server.metrics import Metrics
from latticework._http.server.refusals import Refusal
from latticework._http.server.service import Service
from latticework._index.segment import BlockList
from latticework._sealed.annotation import KEY_HOLDER, SealedAnnotation
from latticework._store.credentials import NAME_PATTERN, CredentialFile
from latticework._text.keywords.words import FIRST_RULE

_PAGES_AT_ONCE = 4
_BYTES = {BINARY: {"schema": {"type": "string", "format": "binary"}}}
_A_PAGE: dict[str, Any] = {
    "response_class": Response,
    "responses": {200: {"description": "A page of messages", "content": _BYTES}},
}
_PROBLEMS = {
    "4XX": {"model": answers.Problem, "description": "The request is refused"},
    "5XX": {"model": answers.Problem, "description": "The server is busy, or has failed"},
}

_Endpoint = TypeVar("_Endpoint", bound=Callable[..., object])
_Name = Annotated[str, Path(pattern=NAME_PATTERN)]
_After = Annotated[int, Query(ge=0, lt=2**63)]


async def _refuse(_: Request, error: Exception) -> NoReturn:
    """Refuse an invalid request. FastAPI's own answer would quote it, and it may hold a secret."""
    if not isinstance(error, RequestValidationError):
        raise Refusal("bad_request", "the body is not JSON in UTF-8")
    first = error.errors()[0]
    place = first["loc"][: -1 if first["type"] in ("extra_forbidden", "json_invalid") else None]
    hint = "send a JSON object, as application/json" if place == ("body",) else None
    raise Refusal("bad_request", f"{'.'.join(map(str, place))}: {first['msg']}", hint=hint)


def _in_hexadecimal(lists: list[BlockList]) -> answers.BlockLists:
    return answers.BlockLists(
        [answers.BlockList(x.ids, x.salt.hex(), x.sealed.hex()) for x in lists]
    )


class Routes:
    """The application `app`, and the `rules` by which the gate admits requests to it.

    An endpoint reports a failure by raising it, and the gate turns that into the response.
    """

    def __init__(self, service: Service, metrics: Metrics, upload_bytes: int) -> None:
        self.rules: list[Rule] = []
        self.app = FastAPI(
            title="latticework",
            version=__version__,
            summary="Search over sealed mail, by a server that holds no key.",
            openapi_url=None,
            telemetry={"tracing": False, "metrics": False, "logs": False},  # They quote requests.
            redirect_slashes=False,
            exception_handlers={RequestValidationError: _refuse, HTTPException: _refuse},
            generate_unique_id_function=lambda route: route.name,
        )
        self._metrics = metrics
        self._upload_bytes = upload_bytes
        self._writes = asyncio.Semaphore(1)
        self._pages = asyncio.Semaphore(_PAGES_AT_ONCE)
        self.arrivals = Arrivals(lambda: service.folder.last_id())
        self._add_status(service)
        self._add_writing(service)
        self._add_blocks(service)
        self._add_reading(service)
        self._add_review(service)
        self._add_upkeep(service)
        self._add_credentials(CredentialFile(service.path))

    def description(self) -> dict[str, Any]:
        """Return the OpenAPI document."""
        document = self.app.openapi()
        scheme = {"type": "http", "scheme": "bearer"}
        document["components"]["securitySchemes"] = {"credential": scheme}
        return document

    def _endpoint(self, rule: Rule, **options: Any) -> Callable[[_Endpoint], _Endpoint]:
        """Record a rule, and return FastAPI's decorator for the endpoint of its route."""
        self.rules.append(rule)
        method, path, role = rule.route.value
        extra: dict[str, object] = {}
        if not rule.is_public:
            extra |= {"security": [{"credential": []}], "x-role": role or "any"}
        if rule.binary_bytes:
            extra["requestBody"] = {"required": True, "content": _BYTES}
        options["responses"] = options.get("responses", {}) | _PROBLEMS
        return self.app.api_route(path, methods=[method], openapi_extra=extra, **options)

    def _add_status(self, service: Service) -> None:
        @self._endpoint(Rule(Route.HEALTH, is_public=True))
        async def health() -> answers.Health:
            """Tell that the server is up, and nothing else."""
            return answers.Health("ok")

        @self._endpoint(Rule(Route.METRICS, Pool.METRICS), response_class=PlainTextResponse)
        def metrics() -> Response:
            """Give the metrics in Prometheus's text format."""
            summary = None
            with suppress(Error):  # A damaged archive must not hide the count of errors.
                summary = service.folder.summary()
            return Response(self._metrics.text(summary), media_type="text/plain; version=0.0.4")

        @self._endpoint(Rule(Route.OPENAPI))
        def openapi() -> dict[str, Any]:
            """Give this description."""
            return self.description()

        @self._endpoint(Rule(Route.IDENTITY))
        def identity() -> answers.Identity:
            """Tell which key the archive is for."""
            return service.identity(self._upload_bytes)

        @self._endpoint(Rule(Route.LAST_ID, Pool.WATCHERS, query=("after", "wait")))
        async def last_id(
            request: Request, after: _After = 0, wait: Annotated[float, Query(ge=0, le=60)] = 0
        ) -> answers.LastId:
            """Give the last id, once it is not `after` or `wait` seconds have passed."""
            gone = request.state.connection.closed
            return answers.LastId(await self.arrivals.wait(after, wait, gone))

    def _add_writing(self, service: Service) -> None:
        @self._endpoint(Rule(Route.DIGESTS))
        def look_up(body: models.Digests) -> answers.KnownMessages:
            """Tell which messages need not be sealed again."""
            found = service.folder.known(list(map(bytes.fromhex, body.digests)))
            known = {
                digest.hex(): answers.KnownMessage(number, None if policy is None else policy.hex())
                for digest, (number, policy) in found.items()
            }
            return answers.KnownMessages(known)

        rule = Rule(Route.UPLOAD, Pool.UPLOADS, self._writes, self._upload_bytes, ("replace",))

        @self._endpoint(rule)
        async def upload(request: Request, replace: bool = False) -> answers.Receipt:
            """Store a sealed batch, whole or not at all. No message is ever stored twice.

            With `replace`, which needs the role admin, a message that is there under another policy
            is deleted and stored anew.
            """
            done = await run_in_threadpool(service.upload, request.state.spool, replace)
            self.arrivals.announce(max(done.ids, default=0))
            return answers.Receipt(done.ids, done.stored, done.size_bytes, done.labelled)

    def _add_blocks(self, service: Service) -> None:
        @self._endpoint(Rule(Route.SCOPE))
        def scope() -> answers.Scope:
            """Give what a scoped token can cover."""
            salts, is_everything = service.folder.scope()
            return answers.Scope(salts.hex(), is_everything)

        @self._endpoint(Rule(Route.WORD_LISTS, lane=self._pages))
        def word_lists() -> answers.BlockLists:
            """Give the blocks' word lists, which only the secret key opens."""
            return _in_hexadecimal(service.folder.word_lists())

        @self._endpoint(Rule(Route.SUMMARIES, lane=self._pages))
        def summaries(body: models.Ids) -> answers.BlockLists:
            """Give the summaries of the settled blocks that have many of these messages."""
            return _in_hexadecimal(service.folder.summaries(body.ids))

        @self._endpoint(Rule(Route.GROUPS, lane=self._pages))
        def groups() -> answers.Groups:
            """Give what the key's holder needs in order to choose which messages to settle."""
            found = service.folder.groups()
            return answers.Groups(
                [answers.Group(*x[:4], x.salt.hex(), list(x.labelled), *x[6:]) for x in found]
            )

        @self._endpoint(Rule(Route.SETTLE, Pool.UPLOADS, self._writes, self._upload_bytes))
        async def settle(request: Request) -> answers.Settled:
            """Swap a settled block for the index of its messages, in one transaction."""
            return answers.Settled(await run_in_threadpool(service.settle, request.state.spool))

    def _add_reading(self, service: Service) -> None:
        rule = Rule(Route.SEARCH, binary_bytes=MOST_TOKEN_BYTES, query=("after",))

        @self._endpoint(rule, response_model=answers.Results)
        def search(request: Request, after: _After = 0) -> Response:
            """Run up to 64 tokens, sent one after another, on the messages above `after`."""
            started, state = time.perf_counter(), request.state
            with Report() as report:
                is_gone = state.connection.closed.is_set
                found = service.search(state.body, after, state.credential, is_gone)
            timing = f"search;dur={(time.perf_counter() - started) * 1e3:.3f}"
            self._metrics.count_search(report)
            results = [
                vars(answers.Result(x, x.exact, sorted(x._undecided), [*x.uncovered], x.outdated))
                for x in found
            ]
            fields = {"last_id": found[0]._last_id, "results": results}
            return JSONResponse(fields, headers={"Server-Timing": timing})

        @self._endpoint(Rule(Route.FETCH, lane=self._pages), **_A_PAGE)
        def fetch(body: models.PageIds) -> Response:
            """Give sealed messages, with the capsules that they need."""
            return Response(service.first_page(service.folder.pages(body.ids)), media_type=BINARY)

        @self._endpoint(Rule(Route.EXISTS), status_code=204)
        def exists(body: models.Ids) -> None:
            """Refuse unless all these messages are there."""
            service.folder.require(body.ids)

        @self._endpoint(Rule(Route.SUMMARY))
        def summary() -> answers.Summary:
            """Give the archive's sizes."""
            return answers.Summary(**service.folder.summary()._asdict())

        @self._endpoint(Rule(Route.POLICIES, lane=self._pages))
        def policies() -> answers.Policies:
            """List the policies that messages are under."""
            return answers.Policies([answers.PolicyUse(*one) for one in service.folder.policies()])

        @self._endpoint(Rule(Route.EPOCHS, lane=self._pages))
        def epochs() -> answers.Epochs:
            """Give each revocable authority's latest epoch, by which a sender sees a stale key."""
            return answers.Epochs(service.folder.epochs())

    def _add_review(self, service: Service) -> None:
        @self._endpoint(Rule(Route.ANNOTATIONS, lane=self._pages, query=("after",)))
        def annotations(after: _After = 0) -> answers.Annotations:
            """Give the next sealed tags and notes, oldest first."""
            found, place, total = service.folder.annotations(after)
            listed = [answers.Annotation(x.id, x.mark.hex(), x.sealed.hex()) for x in found]
            return answers.Annotations(listed, place, total)

        @self._endpoint(Rule(Route.ANNOTATE, lane=self._writes), status_code=204)
        def annotate(request: Request, body: models.NewAnnotations) -> None:
            """Append sealed tags and notes, all or none. The id 0 needs the role admin."""
            new = [
                SealedAnnotation(x.id, bytes.fromhex(x.mark), bytes.fromhex(x.sealed))
                for x in body.annotations
            ]
            if any(one.id == KEY_HOLDER for one in new) and not request.state.is_admin:
                raise Refusal("forbidden", "copying tags and notes needs the role admin")
            service.folder_for(body.key_id).annotate(new)

        @self._endpoint(Rule(Route.HELD))
        def held() -> answers.Held:
            """List the messages that cannot be deleted."""
            return answers.Held(service.folder.held())

        @self._endpoint(Rule(Route.HOLD, lane=self._writes), status_code=204)
        def hold(body: models.Hold) -> None:
            """Protect messages from deletion, or release them."""
            service.folder.hold(body.ids, body.held)

        @self._endpoint(Rule(Route.AUDIT, lane=self._pages, query=("after",)))
        def audit(after: _After = 0) -> answers.Audit:
            """Give the next entries of the audit log. At its end, `place` equals `after`."""
            entries, place, damaged = service.folder.audit(after)
            listed = [answers.AuditEntry(*x[:3], [*map(list, x.runs)]) for x in entries]
            return answers.Audit(listed, place, damaged)

    def _add_upkeep(self, service: Service) -> None:
        made = {201: {"model": answers.Identity, "description": "The archive has been made"}}

        @self._endpoint(Rule(Route.CREATE), responses=made)
        def create(body: models.NewArchive, response: Response) -> answers.Identity:
            """Create the archive for a key, on a server that started with an empty folder."""
            header = Header(parameter_set(body.params), bytes.fromhex(body.key_id), FIRST_RULE)
            response.status_code = 201 if service.create(header) else 200
            return service.identity(self._upload_bytes)

        @self._endpoint(Rule(Route.DELETE, lane=self._writes), status_code=204)
        def delete(body: models.Deletion) -> None:
            """Erase these messages' bodies and hide their keywords, all or none."""
            service.folder_for(body.key_id).delete(body.ids, deleted_ok=body.deleted_ok)

        @self._endpoint(Rule(Route.JOB))
        def run_job(name: _Name, body: models.NewJob) -> answers.JobState:
            """Start a job unless it has been started, and give its state within a second."""
            return service.job(name, body.kind).state_within(seconds=1)

        @self._endpoint(Rule(Route.CENSUS))
        def census() -> answers.Census:
            """Count the messages that `reseal` has to copy, without reading the index."""
            return answers.Census(*service.folder.census())

        @self._endpoint(Rule(Route.SALVAGE, lane=self._pages), **_A_PAGE)
        def salvage(body: models.PageIds) -> Response:
            """Give sealed messages and their digests to `reseal`, without reading the index."""
            return Response(service.first_page(service.folder.salvage(body.ids)), media_type=BINARY)

    def _add_credentials(self, credentials: CredentialFile) -> None:
        @self._endpoint(Rule(Route.LIST_CREDENTIALS))
        def list_credentials() -> answers.ListedCredentials:
            """List who may use the server."""
            return answers.ListedCredentials(
                [
                    answers.ListedCredential(x.name, [*x.roles], x.created, x.expires, sha256)
                    for sha256, x in credentials.by_hash().items()
                ]
            )

        @self._endpoint(Rule(Route.ADD_CREDENTIAL), status_code=204)
        def add_credential(name: _Name, body: models.NewCredential) -> None:
            credentials.add(name, body.roles, body.sha256, body.expires)

        @self._endpoint(Rule(Route.REVOKE_CREDENTIAL), status_code=204)
        def revoke_credential(name: _Name) -> None:
            """Revoke a credential, from the next request on."""
            credentials.revoke(name)
