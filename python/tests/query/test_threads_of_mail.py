"""Threads, against notmuch's on the same mailbox."""

import json
import random
import shutil
import subprocess

import pytest

import latticework as lw
from support import add, message, run, write_tree


def reply(name, references="", parent="", day=1):
    head = f"Message-ID: <{name}@Example.com>\n" if name else ""
    head += f"References: {references}\n" if references else ""
    head += f"In-Reply-To: {parent}\n" if parent else ""
    return head.encode() + message("Text", f"Re: {name}", date=f"{day} May 2001 09:00:00 +0000")


def forest(count, seed):
    """Return replies with whole, cut and missing References. Some of their parents are lost."""
    chance, paths, mail = random.Random(seed), [], {}
    for number in range(count):
        above = chance.choice(paths) if paths and chance.random() < 0.8 else []
        paths.append([*above, f"<m{number}@Example.com>"])
        references = chance.choice([above, above, above[-2:], above[:1], []])
        if chance.random() < 0.03:
            references = [chance.choice(paths)[-1], *references]  # It joins two threads.
        parent = f"{above[-1]} (a comment)" if above and chance.random() < 0.7 else ""
        if chance.random() < 0.85:
            mail[f"cur/{number:03}"] = reply(f"m{number}", "\n\t".join(references), parent)
    return mail


@pytest.mark.skipif(not shutil.which("notmuch"), reason="needs notmuch")
def test_threads_are_those_of_notmuch(tmp_path, key):
    root = write_tree(tmp_path / "mail", forest(300, seed=1))
    (tmp_path / "config").write_text(f"[database]\npath={root}\n")

    def notmuch(*arguments):
        command = ["notmuch", f"--config={tmp_path / 'config'}", *arguments]
        return subprocess.run(command, check=True, capture_output=True).stdout

    archive = lw.Archive.create(tmp_path / "a.lw", key.public)
    archive.add(lw.seal(lw.read(root), key))
    ids = {one.source: one.id for one in archive.find("*", key)}
    notmuch("new")
    names = json.loads(notmuch("search", "--format=json", "--output=threads", "*"))
    files = (notmuch("search", "--output=files", f"thread:{name}").decode() for name in names)
    threads = [sorted(ids[path] for path in some.splitlines()) for some in files]
    assert sum(map(len, threads)) == len(ids)
    assert len(threads) > 20
    assert max(map(len, threads)) > 20
    for thread in threads:
        for start in {thread[0], thread[-1]}:
            assert [hit.id for hit in archive.thread(start, key, detail="id")] == thread


def test_the_query_and_the_command(tmp_path, key):
    archive = lw.Archive.create(tmp_path / "a.lw", key.public)
    mail = reply("c", "", "<b@example.com>", 3), reply("a"), reply("b", "<a@example.com>", "", 2)
    add(archive, key, *mail, reply("d", "<d@example.com>"), reply(""), "thread=2 started")
    key.save(tmp_path / "k.key")
    for query, expected in {
        "thread:1": [1, 2, 3],
        "thread:a@example.com -subject:b": [1, 2],
        "thread:<c@example.com>": [1, 2, 3],
        "thread:2": [1, 2, 3, 6],
        "thread:4": [4],
        "thread:5": [5],
        "text -thread:5": [1, 2, 3, 4],
        "thread:nobody@example.com": [],
    }.items():
        assert [one.id for one in archive.find(query, key)] == expected, query
    assert [[hit.id for hit in archive.thread(x, key)] for x in (5, 2)] == [[5], [2, 3, 1]]
    listed = run("thread", "a.lw", 1, "--key", "k.key", "--format", "ids", cwd=tmp_path)
    assert listed.out.split() == ["2", "3", "1"]
    assert "no message 9" in run("thread", "a.lw", 9, "--key", "k.key", cwd=tmp_path, status=1).err


def test_a_folded_id_links_and_a_locked_link_is_said(tmp_path, key):
    archive, master = lw.Archive.create(tmp_path, key.public), lw.abe.setup({"on": bool})
    add(archive, key, reply("a\n "), reply("c", parent="<b@example.com>"))
    middle = lw.Document(reply("b", "<a\n @example.com>"))
    archive.add(lw.seal([middle], key.public, authority=master.public, policy="on"))
    user = lw.abe.issue(master, {"on": True})
    assert [one.id for one in archive.find("thread:1", key, attributes=user)] == [1, 2, 3]
    with pytest.warns(UserWarning, match="a thread may go on unseen, since message 3 is locked"):
        assert [hit.id for hit in archive.thread(1, key)] == [1, 3]
    with pytest.raises(lw.QueryError, match="thread"):
        archive.hits("thread:99", key, attributes=user)
