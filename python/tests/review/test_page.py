"""The review page in a real browser."""

import csv
import hashlib
import io
import json
import zipfile
from base64 import b64encode

import pytest
from playwright.sync_api import expect

import latticework as lw
from latticework import abe
from review_page import Review, browser, letter, mailbox
from servers import Server
from support import stored

expect.set_options(timeout=30_000)


def filled(archive, key):
    archive.add(lw.seal(mailbox(), key))
    policy = {"authority": abe.setup({"team": ["legal", "audit"]}).public, "policy": "team = legal"}
    archive.add(lw.seal([lw.Document(letter(200, "Hidden", "Raptor").as_bytes())], key, **policy))
    return archive


@pytest.fixture
def home(tmp_path, key):
    key.save(tmp_path / "k.key")
    filled(lw.Archive.create(tmp_path / "mail.lw", key.public), key)
    return tmp_path


def search(page, query, total=None):
    page.keyboard.press("/")
    page.keyboard.press("Control+a")
    page.keyboard.type(query)
    page.keyboard.press("Enter")
    if total:
        expect(page.locator("#total")).to_have_text(total)
        expect(page.locator("main")).not_to_have_attribute("aria-busy", "true")


def visit(page, link):
    page.goto(link)
    expect(page.locator("#rows")).to_be_focused()


def step(page, key, position):
    page.keyboard.press(key)
    expect(page.locator("#position")).to_have_text(position)


def downloaded(page, action):
    with page.expect_download() as download:
        action()
    return download.value.suggested_filename, download.value.path().read_bytes()


def test_a_review_by_keyboard_alone_is_found_again_and_leaves_no_trace(tmp_path, key):
    key.save(key_path := tmp_path / "k.key")
    with Server(tmp_path, key=key) as server, browser(tmp_path / "profile") as page:
        filled(server.open(), key)
        server.add_credential("counsel", "review")
        options = {"env": server.env("counsel")}
        with Review(server.url, key_path, "--author", "paralegal", **options) as review:
            visit(page, review.link)
            search(page, "raptor", "5 hits")
            for position in (1, 2, 3):
                step(page, "j", f"{position} of 4")
            expect(page.locator("#message h2")).to_have_text("Raptor swap: for review")
            expect(page.locator(".body mark")).to_have_text(["Raptor"])
            for pressed in ("t", "x", "Escape", "t"):  # What was cancelled is forgotten.
                page.keyboard.press(pressed)
            page.keyboard.type("Privileged todo\n")
            expect(page.locator("#progress")).to_have_text("2 of 5 tagged")  # It has a copy.
            expect(page.locator("#tag-dialog")).to_be_hidden()
            page.keyboard.press("2")
            expect(page.locator("#row-1 .chip")).to_have_text(["privileged", "2 copies"])
            page.keyboard.press("n")
            page.keyboard.type("Withhold <b>this</b> zeppelin")
            page.keyboard.press("Control+Enter")
            expect(page.locator("#note-dialog")).to_be_hidden()
            search(page, "tag:privileged OR lunch from:nobody", "2 hits")
            step(page, "j", "1 of 1")
            page.keyboard.press("e")
            _, data = downloaded(page, lambda: page.keyboard.press("Control+Enter"))
            address = page.url.partition("#")[2]
        step(page, "/", "1 of 1")
        page.keyboard.press("Enter")
        expect(page.locator("#mistake")).to_contain_text("has stopped")

        with Review(server.url, key_path, **options) as review:
            page.goto(f"{review.link}#{address}")
            expect(page.locator("#query")).to_have_value("tag:privileged OR lunch from:nobody")
            expect(page.locator(".note")).to_contain_text("Withhold <b>this</b> zeppelinparalegal")
            expect(page.locator("#marks [aria-pressed=true]")).to_have_text(["privileged"])
            server.open().annotations(key).tag([4], "hot")
            page.reload()
            expect(page.locator("#row-1 .chip")).to_contain_text(["privileged", "hot 1/2"])
        assert page.evaluate("[localStorage.length, sessionStorage.length, document.cookie]") == [
            *(0, 0, "")
        ]
        annotated = [x for x in server.open().audit() if x.action == "annotated"]
        assert [(x.who, x.ids) for x in annotated][::2] == [("counsel", [1, 4]), ("counsel", [1])]

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        manifest = json.loads(archive.read("manifest.json"))
        assert manifest["query"] == "tag:privileged OR lunch from:nobody"
        assert [(x["id"], x["folder"]) for x in manifest["items"]] == [
            (1, "inbox"),
            (4, "deals/raptor"),
        ]
        for item in manifest["items"]:
            assert hashlib.sha256(archive.read(item["file"])).hexdigest() == item["sha256"]

    left = {"archive": stored(server.path), "log": server.log.encode()}
    left["browser"] = stored(tmp_path / "profile" / "Default")
    assert address[2:40].encode() in left["browser"]  # The history is among what is searched.
    for word in ("privileged", "zeppelin", "paralegal", "Raptor", "raptor", "strike price"):
        forms = word.encode(), word.encode("utf-16-le"), b64encode(word.encode())[:-4]
        assert [name for name, data in left.items() if any(x in data for x in forms)] == [], word


def test_counts_orders_pages_and_files(home):
    with Review(home / "mail.lw", home / "k.key") as review, browser(home / "profile") as page:
        visit(page, review.link)
        expect(page.locator("#extent")).to_have_text("1–50 of 124")
        expect(page.locator("#counts")).to_contain_text("With unread files2Locked1")
        page.locator(".row").last.click()
        step(page, "j", "51 of 124")
        step(page, "k", "50 of 124")
        page.select_option("#sort", "from")
        expect(page.locator(".row strong").first).to_have_text("Internal Audit")
        page.select_option("#sort", "-date")
        page.select_option("#fold", "threads")
        expect(page.locator(".row").first).to_contain_text("4 in the thread")

        for control, query, total in [
            ("[aria-label^='2001-12']", "date:2001-12", "4 hits"),
            ("[title='legal@example.com']", 'date:2001-12 from:"legal@example.com"', "2 hits"),
            ("[title='deals/raptor']", None, "1 hit"),
        ]:
            page.click(control)
            expect(page.locator("#total")).to_have_text(total)
            assert query in (None, page.input_value("#query"))
        page.go_back()
        expect(page.locator("#total")).to_have_text("2 hits")

        search(page, "indemnity", "2 hits")
        step(page, "j", "1 of 1")
        expect(page.locator("#message .notice mark")).to_have_text("indemnity")
        expect(page.locator("#thread summary")).to_have_text("Thread of 4 messages")
        name, data = downloaded(page, page.locator(".file").first.click)
        assert (name, data[:5]) == ("Swap terms.pdf", b"%PDF-")
        page.click("#tag-all")
        page.keyboard.type("hot\n")
        expect(page.locator("#progress")).to_have_text("2 of 2 tagged")
        page.click("#export")
        page.select_option("#export-what", label="All tagged hot (2)")
        page.select_option("#export-form", "csv")
        _, data = downloaded(page, page.locator("#export-dialog .primary").click)
        rows = csv.DictReader(io.StringIO(data.decode("utf-8-sig")))
        assert [(row["id"], row["tags"]) for row in rows] == [("1", "hot"), ("4", "hot")]


def test_mistakes_and_empty_states_on_a_narrow_screen(home, key):
    window = {"viewport": {"width": 400, "height": 780}, "color_scheme": "dark"}
    with Review(home / "mail.lw", home / "k.key") as review, browser(home / "p", **window) as page:
        visit(page, review.link)
        search(page, "😀a (gas date:2001-13)")
        expect(page.locator("#mistake mark")).to_have_text("2001-13")
        expect(page.locator("#mistake")).to_contain_text("The calendar has no")
        page.keyboard.press("Escape")
        search(page, "zeppelin", "0 hits")
        expect(page.locator("#empty h2")).to_have_text("No hits")
        expect(page.locator("#mistake")).to_be_hidden()
        page.keyboard.press("Escape")
        search(page, "raptor", "5 hits")
        page.click("#row-125")
        expect(page.locator("#message")).to_contain_text("team = legal")
        expect(page.locator("#rows")).to_be_hidden()
        step(page, "k", "3 of 4")
        expect(page.locator(".body")).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") == 400
        page.click("#back")
        lw.Archive.open(home / "mail.lw").delete([3])
        page.click("#row-3")
        expect(page.locator("#message")).to_contain_text("has been deleted")
        page.click("#back")
        page.select_option("#fold", "none")
        expect(page.locator("#extent")).to_have_text("1–4 of 4")
