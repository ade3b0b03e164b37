"""Who gets in, and what the server lets out."""

import re
import shutil
import signal
import socket
import ssl

import pytest

import latticework as lw
from servers import Server, until, write_certificates
from support import add, run, stored, write_tree

# What each role may use, apart from an administrator. Any other route is theirs alone.
ANYONE = {"GET /v1/archive", "GET /v1/last-id", "GET /v1/epochs", "GET /v1/openapi.json"}
ALLOWED = {
    "write": ANYONE | {"POST /v1/digests", "POST /v1/batches"},
    "read": ANYONE
    | {"GET /metrics", "GET /v1/summary", "GET /v1/policies"}
    | {"GET /v1/scope", "GET /v1/word-lists", "POST /v1/summaries"}
    | {"POST /v1/search", "POST /v1/fetch", "POST /v1/exists"}
    | {"GET /v1/annotations", "GET /v1/holds"},
}
ALLOWED["review"] = ALLOWED["read"] | {"POST /v1/annotations"}


@pytest.fixture(scope="module")
def server(tmp_path_factory, key):
    with Server(tmp_path_factory.mktemp("access"), key=key) as started:
        add(started.open(), key, "zanzibar budget", "lunch")
        yield started


def routes(server):
    paths = server.http().get("/v1/openapi.json").json()["paths"]
    return [f"{method.upper()} {path}" for path, methods in paths.items() for method in methods]


def call(http, route, **options):
    return http.request(*route.replace("{name}", "x").split(), **options)


def test_every_route_but_health_needs_a_credential(server):
    listed, admin = routes(server), server.secrets["admin"]
    assert len(listed) == 31
    wrong = [f"Bearer {admin[:-1]}", f"Bearer {admin}0", f"Basic {admin}", admin, "Bearer"]
    with server.http(None) as http:
        for route in [*listed, "GET /", "GET /docs", "GET /openapi.json", "POST /health"]:
            for headers in [
                {},
                {"Authorization": b"Bearer \xff"},
                *({"Authorization": x} for x in wrong),
            ]:
                response = call(http, route, headers=headers)
                if route == "GET /health":
                    assert (response.status_code, response.json()) == (200, {"status": "ok"})
                else:
                    assert response.status_code == 401, route
                    assert response.headers["WWW-Authenticate"] == "Bearer"


@pytest.mark.parametrize("role", ["read", "review", "write", "admin"])
def test_each_role_has_its_own_routes(server, role):
    listed = set(routes(server)) - {"GET /health"}
    if role not in server.secrets:
        server.add_credential(role, role)
    with server.http(role) as http:
        allowed = {route for route in listed if call(http, route).status_code not in (401, 403)}
    assert allowed == ALLOWED.get(role, listed)


def test_a_sender_cannot_replace_and_so_erase(server, key):
    batches = list(lw.seal([lw.Document("lunch", identity="")], key.public))
    with pytest.raises(lw.AccessDenied, match="needs the role admin, and the credential write has"):
        server.open("write").add(batches, replace=True)
    assert server.open("write").add(batches) == [2]


@pytest.mark.parametrize(("who", "status"), [(None, b"401"), ("read", b"403"), ("write", b"403")])
def test_the_refusal_comes_before_any_of_the_body(server, who, status):
    with server.begin("/v1/batches" + "?replace=on" * (who == "write"), 10**9, who=who) as sock:
        assert sock.recv(100).split()[1] == status


@pytest.mark.parametrize("is_remote", [False, True])
def test_credentials_are_added_listed_and_revoked_while_it_runs(server, key, is_remote):
    place = server.url if is_remote else server.path
    line = "credential", "add", place, "phone", "--role", "write", "--role", "read"
    server.secrets["phone"] = secret = server.run(*line).out.strip()
    assert re.fullmatch("lwc_[0-9a-f]{64}", secret)
    assert secret[4:].encode() not in stored(server.path)
    assert bytes.fromhex(secret[4:]) not in stored(server.path)
    assert "already a credential named phone" in server.run(*line, status=1).err
    archive = server.open("phone")
    assert add(archive, key, "lunch") == archive.search(key.token("lunch")) == [2]
    assert re.search(
        r"(?m)^phone +read,write +20\d\d-", server.run("credential", "list", place).out
    )
    server.run("credential", "revoke", place, "phone")
    with pytest.raises(lw.AccessDenied, match="revoked"):
        len(archive)
    assert "no credential" in server.run("credential", "revoke", place, "phone", status=1).err


def test_revoking_stops_an_upload_that_has_begun(server, key):
    server.add_credential("leaver", "write")
    [data] = (batch.to_bytes() for batch in lw.seal([lw.Document("late")], key.public))
    with server.begin("/v1/batches", len(data), data[:-1], who="leaver") as sock:
        until(lambda: server.slots("uploads"))
        run("credential", "revoke", server.path, "leaver")
        sock.sendall(data[-1:])
        assert sock.recv(100).split()[1] == b"401"
    assert len(server.open()) == 2


def test_damaged_credentials_let_nobody_in(server):
    path = server.path / "credentials"
    whole = path.read_bytes()
    try:
        path.write_bytes(whole.replace(b'"read"]', b'"admin"]'))
        response = server.http("read").get("/v1/archive")
        assert (response.status_code, response.json()["error"]) == (500, "internal")
        until(lambda: "credentials is damaged" in server.log)
    finally:
        path.write_bytes(whole)


def test_logs_metrics_and_errors_hold_no_secret(server, key):
    secret, token = server.secrets["read"], key.token("zanzibar")
    assert server.open("read").search(token) == [1]
    with server.http() as http:
        told = [
            http.get(f"/v1/{secret}").text,
            http.get(f"/v1/last-id?after={secret}").text,
            http.post("/v1/fetch", json={"ids": [secret], secret: 1}).text,
            http.post("/v1/fetch", json={"ids": [], secret: 1}).text,
            http.delete(f"/v1/credentials/{secret[:60]}").text,
            http.post("/v1/search", content=secret).text,
            http.get("/v1/summary", headers={"Authorization": f"Bearer {secret}x"}).text,
            http.get("/metrics").text,
        ]
    until(lambda: server.log.endswith("ms\n") and "GET /metrics" in server.log.splitlines()[-1])
    assert re.search(r"(?m)Z INFO 127.0.0.1 read POST /v1/search 200 \d+ B [\d.]+ ms$", server.log)
    for text in (*told, server.log):
        assert not any(one[4:30] in text for one in server.secrets.values())
        assert token.to_bytes()[100:110].hex() not in text
    assert str(server.path) not in "".join(told)
    assert server.metric('latticework_requests_total{route="POST /v1/search",status="200"}') >= 1
    assert server.metric("latticework_messages") == 2


def test_it_starts_empty_and_prints_its_first_credential_once(tmp_path, key, other_key):
    key.public.save(tmp_path / "work.pub")
    other_key.public.save(tmp_path / "other.pub")
    with Server(tmp_path) as server:
        assert re.fullmatch("lwc_[0-9a-f]{64}\n", server.printed)
        assert "no archive yet" in server.run("info", server.url, status=1).err
        line = "seal", "-", "--to", "work.pub", "--into", server.url
        refused = server.run(*line, who="write", stdin=b"one line\n", status=1).err
        assert "an administrator runs `latticework create`" in refused
        server.run("create", server.url, "--to", "work.pub")
        for name in ("work.pub", "other.pub"):
            assert "already has" in server.run("create", server.url, "--to", name, status=1).err
        server.run(*line, who="write", stdin=b"one line\n")
        assert server.stop(signal.SIGINT) == 0
        server.start()
        assert server.printed == ""
        assert server.open("read").find("line", key)[0].data.strip() == b"one line"
        assert key.public.to_bytes()[40:72] not in stored(server.path)


def test_a_start_that_fails_says_why_and_leaves_nothing(server, tmp_path):
    (tmp_path / "full").mkdir()
    (tmp_path / "full" / "notes.txt").write_text("mine")
    for options, status, cause in (
        (["new", "--host", "not an address"], 2, "needs TLS"),
        (["new", "--port", server.port], 1, "address already in use"),
        (
            ["new", "--port", 0, "--tls-cert", server.ca_file],
            1,
            "not a certificate and its private",
        ),
        (["new", "--port", 0, "--tls-cert", "absent.pem"], 1, "no such file"),
        (["full", "--port", 0], 1, "neither an archive nor an empty folder"),
    ):
        out, err = run("serve", *options, status=status, cwd=tmp_path)
        assert (out, cause in err) == ("", True), err
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["full", "notes.txt"]


def test_a_renewed_certificate_is_taken_on_sighup(server, tmp_path):
    def is_trusted_by(ca_file):
        trust = ssl.create_default_context(cafile=ca_file)
        with socket.create_connection(("127.0.0.1", server.port)) as raw:
            try:
                trust.wrap_socket(raw, server_hostname="127.0.0.1").close()
            except ssl.SSLCertVerificationError:
                return False
        return True

    write_certificates(tmp_path)
    old = (server.folder / "server.pem").read_bytes()
    assert not is_trusted_by(tmp_path / "ca.pem")
    shutil.copy(tmp_path / "server.pem", server.folder)
    server.process.send_signal(signal.SIGHUP)
    until(lambda: is_trusted_by(tmp_path / "ca.pem"))
    (server.folder / "server.pem").write_text("half written")
    server.process.send_signal(signal.SIGHUP)
    until(lambda: "keeping the old certificate" in server.log)
    assert is_trusted_by(tmp_path / "ca.pem")
    (server.folder / "server.pem").write_bytes(old)
    server.process.send_signal(signal.SIGHUP)
    until(lambda: is_trusted_by(server.ca_file))


def test_no_credential_is_printed_into_the_journal(tmp_path):
    status = write_tree(tmp_path, {"out": b""}).joinpath("out").stat()
    with Server(tmp_path, env={"JOURNAL_STREAM": f"{status.st_dev}:{status.st_ino}"}) as server:
        assert (server.printed, "there is no credential yet" in server.log) == ("", True)
