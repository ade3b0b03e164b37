"""A real `latticework review` process, a real browser, and a small mailbox to review."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime
from email.message import EmailMessage

import httpx
import pytest
from playwright.sync_api import sync_playwright

import latticework as lw
from attached_files import PNG, lines_in_pdf, pdf
from support import COMMAND

_QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--no-proxy-server"),
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_PEOPLE = "Trading Desk", "Legal Team", "Risk Control", "Pipeline Office", "Internal Audit"
_TOPICS = {
    "Gas price for tomorrow": "The gas price at the hub opened higher. Please confirm by noon.",
    "Turbine contract, second draft": "Counsel has marked up the price clause and the warranty.",
    "Storage capacity in the spring": "We hold enough gas until April, at the price we agreed.",
    "Quarterly figures": "The figures are in. The price of transport is what moved most.",
    "Lunch on Friday": "The canteen is closed, so we meet at the corner.",
}


def letter(number, subject, text, parent=None, month=5):
    name, mail = _PEOPLE[number % len(_PEOPLE)], EmailMessage()
    mail["From"] = f"{name} <{name.split()[0].lower()}@example.com>"
    mail["To"], mail["Subject"] = "Compliance <compliance@example.com>", subject
    mail["Date"] = datetime(2001, month, number % 27 + 1, 9, 30, tzinfo=UTC)
    mail["Message-ID"] = f"<m{number}@example.com>"
    if parent:
        mail["References"] = f"<m{parent}@example.com>"
    mail.set_content(text)
    return mail


def mailbox():
    """Return 124 documents. The first three are a thread, and the fourth is a copy of the first."""
    text = "Attached is the swap for the Raptor project.\n\nThe strike price is in section 4.\n"
    first = letter(1, "Raptor swap: for review", text, month=12)
    contract = pdf(lines_in_pdf(b"This indemnity survives the agreement."))
    first.add_attachment(contract, "application", "pdf", filename="Swap terms.pdf")
    first.add_attachment(PNG, "image", "png", filename="Signature page.png")
    text = "The strike price looks too low. Who set it?"
    second = letter(2, "Re: Raptor swap: for review", text, 1, 12)
    second.add_alternative(f"<p><b>{text}</b></p><blockquote>Raptor</blockquote>", subtype="html")
    third = letter(3, "Re: Raptor swap: for review", "Hold the price until we talk.", 1, 12)
    topics = [*_TOPICS.items()]
    others = [
        letter(
            n, topics[n % 7 % 5][0], f"{topics[n % 7 % 5][1]} Ref. {n}.", month=n * n % 23 % 11 + 1
        )
        for n in range(5, 125)
    ]
    mail = [one.as_bytes() for one in (first, second, third, first, *others)]
    folders = ["inbox"] * 3 + ["deals/raptor"] + ["inbox", "inbox", "sent", "archive/2001"] * 30
    return [lw.Document(x, folders=y.split("/")) for x, y in zip(mail, folders, strict=True)]


class Review:
    """`link` is what the process has printed."""

    def __init__(self, archive, key_path, *options, env=None):
        line = [*COMMAND, "review", archive, "--key", key_path, "--no-browser", *options]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen([*map(str, line)], env=env, **pipes)
        self.link = self.process.stdout.readline().strip()
        assert self.link.startswith("http://127.0.0.1:"), self.process.stderr.read()
        self.http = httpx.Client(base_url=self.link, trust_env=False, timeout=60)

    def ask(self, name, **body):
        return self.http.post(f"api/{name}", json=body).raise_for_status().json()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.send_signal(signal.SIGINT)
        try:
            said = self.process.communicate(timeout=60)[1]
        finally:
            self.process.kill()
        assert (self.process.returncode, "Traceback" in said) == (0, False), said


@contextmanager
def browser(profile, **options):
    """Give a window of Chromium. A script's error, or a breach of the page's policy, fails it."""
    if not (path := shutil.which(os.environ.get("CHROMIUM", "chromium"))):
        pytest.skip("it needs chromium")
    options = {"viewport": {"width": 1280, "height": 800}} | options
    with sync_playwright() as driver:
        window = driver.chromium.launch_persistent_context(
            profile, executable_path=path, args=_QUIET, **options
        )
        page, errors = window.pages[0], []
        page.on("pageerror", errors.append)
        page.on("console", lambda x: errors.append(x.text) if "Security Policy" in x.text else None)
        try:
            yield page
        finally:
            window.close()
        assert not errors
