"""The study `growth`: how this project's keys and ciphertexts grow with attributes and depth.

Each size is that of a whole file, with an empty message. The baselines record their own.
"""

import tempfile
from pathlib import Path

from _latticework_bench.lab import Lab, check
from latticework import abe
from latticework.experimental import rank_abe, rhibe


def _record(lab: Lab, subject: str, files: dict[str, bytes], **sweep: int) -> None:
    for part, data in files.items():
        lab.record("growth", part, subject, [len(data)], unit="B", sweep=sweep)


def _attributes(lab: Lab, attributes: int) -> None:
    names = [f"a{i}" for i in range(attributes)]
    master = abe.setup(dict.fromkeys(names, bool))
    key = abe.issue(master, dict.fromkeys(names, True))
    sealed = abe.encrypt(master.public, " and ".join(names), b"")
    check(abe.decrypt(key, sealed) == b"", "abe-2048")
    _record(lab, "abe-2048", {"key": key.to_bytes(), "capsule": sealed}, attributes=attributes)


def _rank_metric(lab: Lab, name: str) -> None:
    secret = rank_abe.keygen(name)
    files = {"a public key": secret.public.to_bytes(), "a secret key": secret.to_bytes()}
    policy = {f"a{i}": "yes" for i in range(10)}
    _record(lab, name, files | {"a ciphertext": rank_abe.encrypt(secret.public, policy, b"")})


def _hierarchy(lab: Lab, folder: Path) -> None:
    parent, update = rhibe.setup(), None
    for depth in (1, 2):
        ledger = rhibe.Ledger.create(folder / f"{depth}.ledger", parent)
        child = rhibe.derive(parent, "child", ledger)
        update = rhibe.key_update(parent, 1, ledger, parent_update=update)
        files = {
            "public key": child.public.to_bytes(),
            "secret key": child.to_bytes(),
            "an update": update.to_bytes(),
            "a period key": rhibe.period_key(child, update).to_bytes(),
            "ciphertext": rhibe.encrypt(child.public, child.identity, 1, b""),
        }
        _record(lab, "rhibe-2048", files, depth=depth)
        parent = child


def study(lab: Lab) -> None:
    """Record the sizes."""
    for attributes in lab.attributes:
        _attributes(lab, attributes)
    for level in (128, 192, 256):
        _rank_metric(lab, f"rank-{level}")
    with tempfile.TemporaryDirectory(prefix="latticework-bench-") as folder:
        _hierarchy(lab, Path(folder))
