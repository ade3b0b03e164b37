"""Hostile mail runs nothing and fetches nothing, and only the page itself may ask."""

import socket
import threading
from contextlib import suppress
from email.utils import encode_rfc2231

import pytest
from playwright.sync_api import expect

import latticework as lw
from attached_files import PNG, part
from latticework._review import sanitiser
from review_page import Review, browser
from servers import until


class Trap:
    """A port on the loopback address that counts every connection."""

    def __init__(self):
        self.listener, self.visits = socket.create_server(("127.0.0.1", 0)), 0
        self.url = f"http://127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                self.listener.accept()[0].close()
                self.visits += 1


def attacks(url):
    run = f"top.ran=1;fetch('{url}')"
    return [
        f'<script>{run}</script><script src="{url}/s"></script><img src=x onerror="{run}">',
        f'<img src="{url}/i" srcset="{url}/j 2x"><img src="{url[5:]}/k"><img src="../api/export">',
        f'<form action="{url}"><input name=a autofocus onfocus="{run}"><button>Go</button></form>',
        f'<style>@import "{url}/c";body{{background:url({url}/b)}}</style><link rel=preconnect '
        f'href="{url}"><link rel=stylesheet href="{url}/l"><base href="{url}">',
        f'<p style="position:fixed;inset:0;background:url({url}/p);display:none">Cover</p>'
        f'<table background="{url}/t"><tr><td style="list-style:url({url}/u)">Cell',
        f'<meta http-equiv=refresh content="0;{url}"><iframe src="{url}"></iframe><object '
        f'data="{url}"></object><video poster="{url}" src="{url}" autoplay></video>',
        f'<a href="{url}" ping="{url}" target=_top>Link</a><a href="javascript:{run}">Link</a>',
        f'<svg onload="{run}"><image href="{url}/v"/></svg><math><mtext><table><mglyph><style>'
        f'<img src=x onerror="{run}"><noscript><p title="</noscript><img src={url}>">',
        f'<a title="bait>" href="{url}">Link</a> &lt;img src="{url}"&gt; <img src="cid:own">',
    ]


def hostile(html, markup):
    names = "From", "To", "Cc", "Subject", "Message-ID", "References", "Date", "X-Other"
    head = "".join(f"{name}: {markup}\n" for name in names) + f"{markup.split()[0]}: x\n"
    file = f"Content-Disposition: attachment; filename*={encode_rfc2231(markup[:200], 'utf-8')}\n"
    parts = [
        f"Content-Type: text/html\n\n<p>bait</p>{html}".encode(),
        f"\n{markup}".encode(),
        b"Content-ID: <own>\n" + part(PNG, "", "image/png"),
        f"{file}Content-Type: text/html\n\n{html}".encode(),
    ]
    body = b"".join(b"--b\n%s\n" % one for one in parts) + b"--b--\n"
    data = f"{head}Content-Type: multipart/mixed; boundary=b\n\n".encode() + body
    return lw.Document(data, folders=[markup.replace("/", "|")], source=markup)


@pytest.fixture(scope="module")
def trap():
    made = Trap()
    yield made
    made.listener.close()


@pytest.fixture(scope="module")
def review(tmp_path_factory, key, trap):
    home = tmp_path_factory.mktemp("hostile")
    key.save(home / "k.key")
    archive, markup = lw.Archive.create(home / "a.lw", key.public), "\"'>" + attacks(trap.url)[0]
    archive.add(lw.seal([hostile(html, markup) for html in attacks(trap.url)], key))
    archive.annotations(key).add_note(1, markup, author=markup[:60])
    archive.annotations(key).tag([1], "a<b>c")
    with Review(home / "a.lw", home / "k.key") as running:
        yield running


def test_nothing_runs_and_nothing_is_fetched(review, trap, tmp_path):
    with browser(tmp_path) as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(f"{review.link}#q={review.ask('seal', query='bait')['q']}&sort=id&fold=none")
        for number in range(1, len(attacks("")) + 1):
            page.click(f"#row-{number}")
            expect(page.locator(f"iframe[src$='id={number}']")).to_have_attribute(
                "sandbox", "allow-same-origin"
            )
            frame = page.frame_locator("iframe")
            expect(frame.locator("mark").first).to_have_text("bait")
            assert frame.locator("script, form, input, iframe, svg, link, [href]").count() == 0
            for link in frame.locator("a").all():
                link.click()
            if number == 5:
                expect(frame.get_by_text("Cover")).to_have_css("position", "static")
                expect(frame.get_by_text("Cover")).to_be_visible()
        expect(frame.locator("img[src^='data:image/png']")).to_have_count(1)
        expect(page.locator("#message h2")).to_contain_text("<script>top.ran=1")
        assert page.locator("main :is(script, img, b)").count() == 0
        assert (page.evaluate("window.ran"), trap.visits) == (None, 0)
        assert [url for url in asked if not url.startswith((review.link, "data:"))] == []
        assert not any("export" in url for url in asked)

        # The policy and the sandbox hold without the sanitiser, and without those it all fires.
        raw = {"body": "".join(attacks(trap.url)[:3]), "content_type": "text/html"}
        policy = {
            "Content-Security-Policy": sanitiser.POLICY.replace("frame-ancestors 'self';", "")
        }
        other = page.context.new_page()
        other.route("**/guarded", lambda route: route.fulfill(headers=policy, **raw))
        other.route("**/bare", lambda route: route.fulfill(**raw))
        other.goto(f"{review.link}guarded")
        assert (other.evaluate("window.ran"), trap.visits) == (None, 0)
        other.goto(f"{review.link}bare")
        assert other.evaluate("window.ran") == 1
        until(lambda: trap.visits)


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1:1"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_a_foreign_host_or_origin_is_refused(review, headers):
    for method, path in (("POST", "api/seal"), ("GET", "api/file?id=1"), ("GET", "main.js")):
        body = {"query": "a"} if method == "POST" else None
        assert review.http.request(method, path, json=body).status_code == 200
        assert review.http.request(method, path, json=body, headers=headers).status_code == 403


def test_every_path_needs_the_secret_and_nothing_is_cached(review):
    root, secret, _ = review.link.rsplit("/", 2)
    for start in ("", "/", f"/{secret[:-1]}/", f"/{secret}x/", "/%C3%A9/", f"/x/{secret}/"):
        for path in ("", "main.js", "api/file?id=1"):
            assert review.http.get(f"{root}{start or '/'}{path}").status_code == 403
    for path in ("", "main.js", "api/file?id=1", "api/file?id=1&n=1", "api/file?id=99", "absent"):
        headers = review.http.get(path).headers
        assert (headers["cache-control"], "set-cookie" in headers) == ("no-store", False)
        assert headers["content-security-policy"].startswith("default-src 'none'")
    saved = review.http.get("api/file?id=1&n=1").headers
    assert saved["content-type"] == "application/octet-stream"
    assert saved["content-disposition"].startswith("attachment; filename*=UTF-8''")


@pytest.mark.parametrize("body", [[], {}, {"q": "x", "id": 1}, {"q": 1, "id": "x"}])
def test_a_malformed_request_is_an_error(review, body):
    for name in ("search", "rows", "message", "tag", "note"):
        assert review.http.post(f"api/{name}", json=body).status_code == 400
