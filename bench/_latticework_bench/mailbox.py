"""Sealing and searching a mailbox with the index `pairs`, and with the packed one."""

import email
import os
import shutil
import tempfile
from collections import Counter
from collections.abc import Collection, Sequence
from email.policy import compat32
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, cast

import latticework as lw
from _latticework_bench.lab import Lab, check, fastest_read
from _latticework_datasets import enron
from _latticework_datasets.synthetic import generate
from latticework import peks
from latticework._store.folder import Folder
from latticework._text.content import extract

_QUERIES = 64
_ENCRYPTED_KEYWORDS = 100_000
_BYTES_A_MESSAGE = 1_500_000  # Twice a typical one at ntru-1024.


def typical_queries(keywords: Sequence[Collection[str]], count: int) -> dict[str, list[int]]:
    """Return queries for words that about one message in 25 has, each with its ids."""
    counts = Counter(word for some in keywords for word in some if word.isalnum())
    words = sorted(counts, key=lambda word: (abs(25 * counts[word] - len(keywords)), word))[:count]
    return {f'"{x}"': [i for i, some in enumerate(keywords, 1) if x in some] for x in words}


def _parse(mail: list[lw.Document]) -> None:
    """Only parse each message with `email`, and cut its text into keywords."""
    for document in mail:
        message = email.message_from_bytes(document.data, policy=compat32)
        texts = [str(message.get(name, "")) for name in ("subject", "from", "to", "cc")]
        for part in message.walk():
            if part.get_content_maintype() == "text":
                content = part.get_payload(decode=True)
                texts.append(content.decode("latin-1") if isinstance(content, bytes) else "")
        lw.keywords("\n".join(texts))


class _Sealed:
    """The mail under one parameter set."""

    def __init__(
        self, mail: list[lw.Document], params: str, folder: Path, queries: Collection[str]
    ) -> None:
        self.mail, self.path = mail, folder / params
        self.key = lw.SecretKey.generate(params)
        self.tokens = list(map(self.key.token, queries))

    def empty(self) -> None:
        """Make the archive anew."""
        shutil.rmtree(self.path, ignore_errors=True)
        self.archive = lw.Archive.create(self.path, self.key.public)

    def seal(self, threads: int) -> None:
        """Fill it, from an empty cache of keywords."""
        sealer_key = self.path.with_name("sealer.key")
        seal = partial(lw.seal, self.mail, self.key.public, sealer_key=sealer_key, threads=threads)
        self.archive.add(seal(index="pairs") if self.key.params == "ntru-1024" else seal())

    def index(self, sections: int = 3) -> list[memoryview]:
        """Return the rows, where they are mapped."""
        segments = cast(Folder, self.archive._store).snapshot().segments
        return [part for one in segments for part in one.rows.sections[:sections]]


def mail_for(lab: Lab, usual: int) -> tuple[list[lw.Document], str]:
    """Return the messages of a study, and what to call them."""
    wanted = lab.settings.messages or (200 if lab.settings.quick else usual)
    room = min(lab.budget_bytes, shutil.disk_usage(tempfile.gettempdir()).free)
    if (count := max(1, min(wanted, room // _BYTES_A_MESSAGE))) < wanted:
        lab.skip(f"mailbox at {wanted} messages", f"there is room for {count}, which stands in")
    source = lab.settings.mail or (enron.cache_folder() / enron.NAME)
    if not os.path.lexists(source):
        lab.skip("real mail", "name some with --mail, or run `latticework dataset enron`")
        return [lw.Document(data, source=path) for path, data in generate(count)], "generated mail"
    kind = "given mail" if lab.settings.mail else "real mail"
    return list(islice(lw.read(source, on_skip=lambda *_: None), count)), kind


def _measure_encryption(lab: Lab, keywords: list[str], subject: str, sweep: dict[str, int]) -> None:
    """Time the scheme alone, beside T. Each call starts with an empty cache of keywords."""
    secret = peks.keygen()
    trapdoor = peks.trapdoor(secret, keywords[0])
    encrypt = partial(peks.encrypt, secret.public, keywords, device="cpu", threads=1)
    check(len(peks.find(trapdoor, encrypt())) == keywords.count(keywords[0]), "encryption")
    names = "mailbox", "encrypt a keyword", subject
    lab.measure(names, encrypt, items=len(keywords), with_t=True, is_warmed=False, sweep=sweep)


def study(lab: Lab) -> None:
    """Measure both sets on the same messages."""
    mail, kind = mail_for(lab, 5000)
    keywords = [extract(document).keywords for document in mail]
    if not (queries := typical_queries(keywords, _QUERIES)):
        raise lw.InputError(f"no messages with words were found in {lab.settings.mail}")
    sweep = {"messages": len(mail), "pairs": sum(map(len, keywords))}
    first = list(islice(chain.from_iterable(keywords), _ENCRYPTED_KEYWORDS))
    _measure_encryption(lab, first, f"ntru-1024, {kind}", sweep)
    del keywords, first
    counts = sorted({1, lab.threads})
    with tempfile.TemporaryDirectory(prefix="latticework-bench-") as folder:
        plain, packed = (
            _Sealed(mail, x, Path(folder), queries) for x in ("ntru-1024", "packed-2048")
        )
        for one in (plain, packed):
            subject = f"{one.key.params}, {kind}"
            measure = partial(lab.measure, sweep=sweep)
            for threads in counts:
                measure(
                    ("mailbox", "seal", subject),
                    partial(one.seal, threads),
                    beside={"parsing": partial(_parse, mail)},
                    rounds=min(lab.repeats, 2 if one is plain else 5),
                    before=one.empty,
                    threads=threads,
                )
            sizes = [[sum(map(len, x.index()))] for x in (one, plain)]
            beside = {"ntru-1024": sizes[1]} if one is packed else {}
            lab.record("mailbox", "index", subject, sizes[0], beside=beside, unit="B", sweep=sweep)
            gpus = [] if "PTXRUN" in os.environ else [(name, lab.threads) for name in lab.gpus]
            for device, threads in [*(("cpu", count) for count in counts), *gpus]:
                many = partial(one.archive.search_many, one.tokens, device=device, threads=threads)
                check(many() == list(queries.values()), f"a search at {one.key.params}")
                searches = [
                    partial(x.archive.search, x.tokens[0], device=device, threads=threads)
                    for x in (one, plain)
                ]
                where: dict[str, Any] = {"device": device, "threads": threads}
                # A scan of the usual set leaves out the last section.
                read = fastest_read(one.index(3 if one is packed else 2), threads)
                measure(
                    ("mailbox", "search", subject),
                    searches[0],
                    beside={"read": read} if device == "cpu" else None,
                    rounds=5 * lab.repeats,
                    **where,
                )
                if one is packed:  # Apart, since the other index pushes this one out of the cache.
                    names = "mailbox", "search, beside ntru-1024", subject
                    measure(names, searches[0], beside={"ntru-1024": searches[1]}, **where)
                names = "mailbox", "each of 64 queries", subject
                measure(names, many, items=len(queries), rounds=min(lab.repeats, 3), **where)
