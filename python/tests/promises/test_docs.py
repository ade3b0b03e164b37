"""The manual against the product.

test_guides.py follows the README and the guides. test_server_durability.py runs the backup script.
"""

import doctest
import os
import re
import shlex
import shutil
import ssl
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer

import latticework as lw
import manual
import surface
from _latticework_bench.running import ALL as STUDIES
from latticework import _cli
from latticework._query import parse
from latticework._text.content import extract
from servers import Server
from support import message, write_tree

APP = typer.main.get_command(_cli._build())
INDEX = "docs/README.md"
# Options of other programs that the prose mentions: Dask's, and the measuring core's.
FOREIGN = {"--memory-limit", "--nworkers", "--nthreads", "--dashboard-address", "--emulated"}


def needs(*programs):
    missing = [name for name in programs if not shutil.which(name)]
    return pytest.mark.skipif(bool(missing), reason=f"it needs the command {' and '.join(missing)}")


@pytest.fixture(autouse=True)
def _mail(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = message("The gas price, and the budget.", sender="desk@allen.example")
    write_tree(tmp_path, {"maildir/allen-p/1.": data})


@pytest.fixture
def _work_keys(key):
    key.save("work.key")
    key.public.save("work.pub")


def shell(script, **variables):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "no_proxy": "*"} | variables
    line = ["bash", "-euo", "pipefail", "-c", script]
    done = subprocess.run(line, env=env, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout


def command_of(words):
    """The command that the first words name, and the other words."""
    command = APP
    while words and words[0] in getattr(command, "commands", ()):
        command, words = command.commands[words[0]], words[1:]
    return command, words


def options_of(command):
    inner = getattr(command, "commands", {}).values()
    return {"--help"}.union(
        *(one.opts + one.secondary_opts for one in command.params), *map(options_of, inner)
    )


def test_every_link_leads_somewhere():
    links = [
        (page, x) for page in manual.PAGES for x in re.findall(r"]\((.*?)\)", manual.prose(page))
    ]
    reached = set()
    for page, link in links:
        if not link.startswith("https://"):
            name, _, anchor = link.partition("#")
            target = ((manual.ROOT / page).parent / name).resolve() if name else manual.ROOT / page
            assert target.exists(), (page, link)
            assert not anchor or anchor in manual.anchors(target), (page, link)
            reached |= {str(target.relative_to(manual.ROOT))} if page == INDEX else set()
    assert reached >= set(manual.PAGES) - {"README.md", INDEX}
    assert ("README.md", INDEX) in links


def test_every_command_line_parses():
    lines = [words for page in manual.PAGES for words in manual.commands(page)]
    examples = _cli._COMMANDS | _cli._DATASETS | _cli._AUTHORITY | _cli._CREDENTIALS
    assert len(lines) > 30
    for words in (*lines, *map(shlex.split, examples.values())):
        command, rest = command_of(_cli._words(words))
        assert not hasattr(command, "commands"), words
        on_cpu = [re.sub(r"^cuda(:\d+)?$", "cpu", word) for word in rest]  # Parsing opens a GPU.
        with command.make_context(words[0], on_cpu) as context:
            if command.name == "bench":
                assert set(context.params["studies"] or ()) <= set(STUDIES), words


def test_every_command_and_option_in_the_prose_exists():
    count = 0
    for page in manual.PAGES:
        for span in manual.spans(page):
            words = span.removeprefix("latticework ").split()
            command, _ = command_of(words)
            if span.startswith("latticework ") and page != "docs/formats.md":
                assert command is not APP or words[0] in ("COMMAND", "--version"), (page, span)
            if command is not APP or span.startswith("--"):
                used = {word for word in words if re.fullmatch("--[a-z-]+|-o", word)}
                assert used - FOREIGN <= options_of(command), (page, span)
                count += len(used)
    assert count > 50


def test_every_python_name_in_the_prose_exists():
    owners = {"lw": lw, "archive": lw.Archive, "Archive": lw.Archive, "key": lw.SecretKey}
    spans = " ".join(span for page in manual.PAGES for span in manual.spans(page))
    named = re.findall(r"(?<![\w./-])(lw|[aA]rchive|key)\.(\w+)", spans)
    assert len(named) > 50
    assert [(owner, name) for owner, name in named if not hasattr(owners[owner], name)] == []


def spans_of(*pages):
    return " ".join(span for page in pages for span in manual.spans(f"docs/{page}.md"))


def test_everything_public_is_in_the_manual():
    python, commands, schemes, http = (
        spans_of(f"reference/{page}") for page in ("python", "commands", "schemes", "http")
    )
    server = spans_of("server")
    options = " ".join([commands, server, spans_of("reference/datasets", "performance/benchmarks")])
    pinned = "\n".join(surface.lines())
    names, experimental = (
        [x for one in surface.modules() for x in one.__all__ if ("exper" in one.__name__) == flag]
        for flag in (False, True)
    )
    for text, wanted in (
        (schemes, experimental),
        (python, [*names, *(name for name in vars(lw.Archive) if not name.startswith("_"))]),
        (commands, [*APP.commands, *re.findall(r"(?m)^LATTICEWORK_\w+", pinned)]),
        (options, [option for option in options_of(APP) if option.startswith("-")]),
        (http, re.findall(r"(?m)^(?:GET|PUT|POST|DELETE) (/[\w/.-]*\w)", pinned)),
        (http, re.findall(r"HTTP error (\w+)", pinned)),
        (server, re.findall(r"TYPE latticework_(\w+)", pinned)),
    ):
        assert wanted
        assert [name for name in wanted if not re.search(rf"(?<!\w){name}\b", text)] == []


@pytest.mark.parametrize("page", ["python", "devices", "policies", "schemes"])
def test_the_python_examples_run(page, capsys):
    examples = manual.blocks(f"docs/reference/{page}.md", "python")
    assert examples
    for example in examples:
        exec(example, {})
    assert capsys.readouterr().out == ""


def test_the_examples_of_keywords():
    session, documents = manual.blocks("docs/reference/input.md", "python")
    example = doctest.DocTestParser().get_doctest(session, {"lw": lw}, "input.md", None, 0)
    assert tuple(doctest.DocTestRunner().run(example)) == (0, 1)
    pairs = re.findall(r"(.*)\n# found by: (.*)", documents)
    assert len(pairs) == 2
    for code, queries in pairs:
        content = extract(eval(code))
        assert all(parse(query).matches(content) for query in queries.split("    "))


def test_the_examples_of_queries():
    page = manual.text("docs/reference/queries.md")
    tables = page[page.index("## Operators") : page.index("## Phrases")]
    queries = re.findall(r"`(.*?)`", " ".join(re.findall(r"(?m)^\| (`.*?`) \|", tables)))
    assert len(queries) > 20
    assert all(x.keywords or x.families for x in map(parse, set(queries) - {"*", "has:note"}))
    [mistake] = manual.blocks("docs/reference/queries.md", "")
    with pytest.raises(lw.QueryError) as caught:
        parse("gas b*dget")
    assert f"{caught.value}\n" == mistake


def test_the_hits_in_generated_mail():
    shell(manual.script("docs/reference/datasets.md", "dataset synthetic").splitlines()[-1])
    contents = list(map(extract, lw.read("generated")))
    rows = re.findall(r"(?m)^\| `(.*)` \| (\d+) \|$", manual.text("docs/reference/datasets.md"))
    assert len(rows) == 4
    for query, hits in rows:
        assert sum(map(parse(query).matches, contents)) == int(hits), query


@pytest.mark.usefixtures("_work_keys")
def test_the_move_to_the_packed_set(key):
    lw.Archive.create("mail.lw", key.public).add(lw.seal(lw.read("maildir"), key.public))
    out = shell(manual.script("docs/reference/commands.md", "packed-2048"))
    assert re.findall(r"Sealed (\d) message", out) == ["1", "0"]
    small = lw.SecretKey.load("small.key")
    assert lw.Archive.open("small.lw").search(small.token("gas")) == [1]


def test_the_examples_of_policies():
    page = "docs/reference/policies.md"
    public = lw.abe.setup(tomllib.loads(*manual.blocks(page, "toml"))).public
    table = manual.text(page).partition("| Form | Example |")[2].partition("\n\n")[0]
    policies = re.findall(r"`(.*?)`", " ".join(re.findall(r"(?m)\| (`[^|]*) \|$", table)))
    assert len(policies) > 10
    assert all(lw.abe.Policy(public, text).clauses for text in policies)
    assert round(lw.abe.Policy(public, "team = legal").nbytes, -5) == 700_000


@needs("curl")
@pytest.mark.usefixtures("_work_keys")
def test_the_examples_of_a_server(tmp_path, key):
    key.token("budget").save("budget.token")
    with Server(tmp_path, tls=False) as server:
        secret = server.secrets["admin"]
        script = manual.script("docs/server.md", "latticework create")
        script = script.replace("lwc_3c0f...", secret).replace("http://127.0.0.1:8420", server.url)
        ends = script.replace(" urgent ", " budget --after 0 --limit 1 ")  # Or it waits for ever.
        assert shell(ends).count("desk@allen.example") == 2
        out = shell(manual.script("docs/server.md", "credential list"))
        assert re.search(r"(?s)^lwc_.*\ngateway +write.*Revoked gateway", out)
        curl = manual.script("docs/reference/http.md", "curl")
        out = shell(curl, URL=server.url, LATTICEWORK_CREDENTIAL=secret)
        result = '{"ids":[1],"exact":true,"undecided":[],"uncovered":[],"outdated":0}'
        assert out == f'{{"last_id":1,"results":[{result}]}}'


@needs("openssl")
def test_the_certificates_serve():
    shell(manual.script("docs/server.md", "openssl"))
    shell("umask 022\n" + manual.script("docs/reference/cluster.md", "openssl"))
    ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain("server.crt", "server.key")
    ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain("node.pem")
    check = "openssl verify -x509_strict -CAfile"
    out = shell(
        f"{check} ca.pem node.pem; {check} server.crt -verify_hostname mail.example.com server.crt"
    )
    assert out == "node.pem: OK\nserver.crt: OK\n"
    assert {Path(x).stat().st_mode & 0o777 for x in ("server.key", "ca.key", "node.pem")} == {0o600}


@needs("openssl")
def test_the_service_can_read_its_key_and_others_cannot(tmp_path):
    shell(manual.script("docs/server.md", "openssl"))
    add_user, _, install = manual.script("docs/server.md", "useradd").partition("\n")
    assert add_user.endswith("--user-group latticework")
    shell(install.replace("/etc", str(tmp_path)).replace("-g latticework", f"-g {os.getgid()}"))
    [unit] = manual.blocks("docs/server.md", "ini")
    assert "\nUser=latticework\n" in unit
    key = tmp_path / re.search(r"--tls-key /etc/(\S+)", unit)[1]
    assert (key.stat().st_mode & 0o777, key.parent.stat().st_mode & 0o777) == (0o640, 0o750)


def test_segments_on_shared_storage(tmp_path, key):
    lw.Archive.create("mail.lw", key.public).add(lw.seal(lw.read("maildir"), key.public))
    shell(manual.script("docs/reference/cluster.md", "ln -s").replace("/shared", str(tmp_path)))
    assert len(list((tmp_path / "mail-segments").iterdir())) == 1
    assert lw.Archive.open("mail.lw").search(key.token("gas")) == [1]
