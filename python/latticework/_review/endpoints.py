"""What the page can ask for. Queries, tags and notes come in bodies, and never in an address."""

import json
import threading
import warnings
from collections import Counter
from collections.abc import Awaitable, Callable
from pathlib import Path, PurePath
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

import latticework as lw
from latticework._review import downloads, sanitiser, views
from latticework._review.counts import Json, counts_of, tag_counts
from latticework._review.desk import Desk
from latticework._review.hit_set import FOLDS, SORTS, HitSet
from latticework._review.known_mail import KnownMail

_PAGE_ROWS = 50
_KEPT_SEARCHES = 6
_FIRST_SECONDS, _STEP_SECONDS = 0.25, 0.4
_MOST_IN_A_THREAD = 500
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_MEDIA_TYPES[".svg"] = "image/svg+xml"
_SUFFIXES = {"mail": "eml", "record": "json", "text": "txt"}

_Asked = dict[str, Any]
_Answer = Callable[[_Asked], Json | Response]


def _json(value: object, status: int = 200) -> Response:
    return Response(json.dumps(value), status, media_type="application/json")


def _problem(error: lw.Error) -> Response:
    """Say what is wrong. For a query, `span` replaces the lines that point at the place."""
    span = error.span if isinstance(error, lw.QueryError) else None
    message = str(error).partition("\n")[0] if span else str(error)
    status = 404 if isinstance(error, lw.NotFound) else 400
    return _json({"message": message, "hint": error.hint, "span": span}, status)


class _Page:
    """Each public method answers one kind of request.

    A request names its search by the sealed query. So one that has been forgotten is run again.
    """

    def __init__(self, desk: Desk) -> None:
        self._desk, self._known = desk, KnownMail()
        self._searches: dict[str, HitSet] = {}
        self._lock = threading.RLock()
        self.requests = 0

    def _hits(self, asked: _Asked) -> HitSet:
        if (hits := self._searches.get(address := asked["q"])) is None:
            with self._lock:
                hits = HitSet(self._desk, self._known, self._desk.unsealed(address))
                newest = [*self._searches.items()][1 - _KEPT_SEARCHES :]
                self._searches = dict([*newest, (address, hits)])
        return hits

    def _marks(self, ids: list[int]) -> Json:
        """Return the tags and the number of notes of the messages in one row.

        A tag that only some of them have says how many.
        """
        annotations, some = self._desk.annotations, ids[:_MOST_IN_A_THREAD]
        counts = Counter(tag for number in some for tag in annotations.tags(number))
        tags = [tag if n == len(some) else f"{tag} {n}/{len(some)}" for tag, n in counts.items()]
        return {"tags": tags, "notes": sum(len(annotations.notes(number)) for number in some)}

    def _changed(self, asked: _Asked) -> Json:
        return {"rows": {ids[0]: self._marks(ids) for ids in asked["shown"]}}

    def seal(self, asked: _Asked) -> Json:
        return {"q": self._desk.sealed(asked["query"])}

    def unseal(self, asked: _Asked) -> Json:
        return {"query": self._desk.unsealed(asked["q"])}

    def search(self, asked: _Asked) -> Json:
        with self._lock, warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always", UserWarning)
            self._searches.pop(asked["q"], None)
            self._desk.annotations.refresh()
            hits = self._hits(asked)
        hits.advance(_FIRST_SECONDS, lambda: False)
        archive = PurePath(self._desk.archive.location).name
        notices = [str(one.message) for one in warned if one.category is UserWarning]
        return {"archive": archive, "notices": notices}

    def counts(self, asked: _Asked) -> Json:
        hits = self._hits(asked)
        if asked.get("advance"):
            hits.advance(_STEP_SECONDS, lambda: self.requests > 1)
        return counts_of(hits, self._known) | tag_counts(hits, self._desk.annotations.tagged())

    def forms(self, asked: _Asked) -> Json:
        return {"forms": self._hits(asked).results.other_forms()}

    def rows(self, asked: _Asked) -> Json:
        if asked["sort"] not in SORTS or asked["fold"] not in FOLDS:
            raise lw.InputError("this address names an order that there is not")
        hits = self._hits(asked)
        is_arranged, listing = hits.is_complete, hits.listing(asked["sort"], asked["fold"])
        row = listing.row_of(asked["around"]) if asked.get("around") else None
        row = max(0, min(int(asked["row"]) if row is None else row, len(listing.firsts) - 1))
        start = row - row % _PAGE_ROWS
        members = {some[0]: some for some in listing.members(start, start + _PAGE_ROWS)}
        try:
            opened = self._desk.hits([*members])
        except lw.NotFound:
            hits.drop_deleted()
            return self.rows(asked)
        rows = [
            views.row(hit, hits.results) | self._marks(members[hit.id]) | {"ids": members[hit.id]}
            for hit in opened
        ]
        extent = {"start": start, "total": len(listing.firsts), "size": _PAGE_ROWS}
        return {"rows": rows, "fold": listing.fold, "isArranged": is_arranged, **extent}

    def message(self, asked: _Asked) -> Json:
        hits, number = self._hits(asked), asked["id"]
        view = views.message(self._desk.document(number), hits.results)
        return view | {"hasUnread": number in hits.unread}

    def marks(self, asked: _Asked) -> Json:
        annotations, number = self._desk.annotations, asked["id"]
        annotations.refresh()
        notes = [note._asdict() for note in annotations.notes(number)]
        is_held = number in self._desk.archive.held()
        return {"tags": annotations.tags(number), "notes": notes, "isHeld": is_held}

    def thread(self, asked: _Asked) -> Json:
        lines = [views.line(hit) for hit in self._desk.thread(asked["id"])]
        return {"lines": lines[:_MOST_IN_A_THREAD], "total": len(lines)}

    def tag(self, asked: _Asked) -> Json:
        if (ids := asked.get("ids")) is None:
            hits = self._hits(asked)
            hits.drop_deleted()
            if not (hits.is_complete or hits.results.candidates.exact):
                raise lw.InputError("the hits are still being decided", hint="wait a moment")
            ids = hits.ids.tolist()
        self._desk.annotations.tag(ids, asked["add"], asked["remove"], author=self._desk.author)
        return {"count": len(ids)} | self._changed(asked)

    def note(self, asked: _Asked) -> Json:
        annotations, number, author = self._desk.annotations, asked["id"], self._desk.author
        if "withdraw" in asked:
            annotations.withdraw_note(number, asked["withdraw"], author=author)
        else:
            annotations.add_note(number, asked["text"], author=author)
        return self._changed(asked)

    def html(self, asked: _Asked) -> Response:
        body = self._desk.document(int(asked["id"])).html()
        if body is None or not sanitiser.can_be_shown(body):
            raise lw.NotFound("this message has no HTML that can be shown")
        page = sanitiser.safe_page(body, self._hits(asked).results.marks)
        return HTMLResponse(page, headers={"Content-Security-Policy": sanitiser.POLICY})

    def file(self, asked: _Asked) -> Response:
        document = self._desk.document(int(asked["id"]))
        if "n" not in asked:
            return downloads.whole_file(f"{document.id}.{_SUFFIXES[document.kind]}", document.data)
        attachment = document.attachments()[int(asked["n"])]
        return downloads.whole_file(attachment.safe_name, attachment.data)

    def export(self, asked: _Asked) -> Response:
        query = self._desk.unsealed(asked["q"])
        return downloads.exported(self._desk, query, asked["form"] == "csv")


def _endpoint(page: _Page, answer: _Answer) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        page.requests += 1
        try:
            asked = await request.json() if request.method == "POST" else dict(request.query_params)
            given = await run_in_threadpool(answer, asked)
        except lw.Error as error:
            return _problem(error)
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            return _problem(lw.Error(f"the request failed with a {type(error).__name__}"))
        finally:
            page.requests -= 1
        return given if isinstance(given, Response) else _json(given)

    return endpoint


def _static(name: str, data: bytes) -> Route:
    response = Response(data, media_type=_MEDIA_TYPES[PurePath(name).suffix])
    return Route("/" + name.removesuffix("index.html"), response, methods=["GET"])


def application(desk: Desk) -> Starlette:
    """Return the application for one archive."""
    page = _Page(desk)
    posted: list[_Answer] = [
        page.seal,
        page.unseal,
        page.search,
        page.counts,
        page.forms,
        page.rows,
    ]
    posted += page.message, page.marks, page.thread, page.tag, page.note
    methods: dict[str, list[_Answer]] = {"POST": posted, "GET": [page.html, page.file, page.export]}
    routes = [
        Route(f"/api/{answer.__name__}", _endpoint(page, answer), methods=[method])
        for method, answers in methods.items()
        for answer in answers
    ]
    static = Path(__file__).with_name("static").iterdir()
    app = Starlette(routes=routes + [_static(file.name, file.read_bytes()) for file in static])
    app.router.redirect_slashes = False
    return app
