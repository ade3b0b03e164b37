"""The file in an archive's folder that says who may use its server.

A client presents a secret of 256 random bits, and the file holds only the secret's SHA-256. Such a
secret cannot be guessed, so a fast hash with no salt is enough.
"""

import fcntl
import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, Protocol

from latticework._base.errors import FormatError, LimitExceeded, NotFound, StorageError
from latticework._base.files import explained, new_file
from latticework._formats.header import Kind, payload_of, version_of, wrap
from latticework._store.role import Role

FILE_NAME = "credentials"
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._@-]{0,63}$"  # Safe in a log and in a URL.
HASH_PATTERN = "^[0-9a-f]{64}$"
TIME_PATTERN = "^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z$"
_MOST_CREDENTIALS = 10_000


class NameTaken(StorageError):
    """Another credential already has that name."""


class Credential(NamedTuple):
    """One client of a server, without its secret. Times are like 2026-01-05T09:00:00Z."""

    name: str
    roles: tuple[Role, ...]
    created: str
    expires: str | None = None

    @property
    def has_expired(self) -> bool:
        """Whether a server refuses it by now."""
        return self.expires is not None and self.expires <= stamp(datetime.now(UTC))

    def allows(self, role: Role) -> bool:
        """Tell whether it may do what needs that role. An administrator may do everything."""
        is_implied = Role.ADMIN in self.roles or (role == Role.READ and Role.REVIEW in self.roles)
        return is_implied or role in self.roles


class CredentialList(Protocol):
    """The credentials in a folder, or behind a server."""

    def by_hash(self) -> dict[str, Credential]:
        """Return each credential under the hash of its secret, oldest first."""

    def add(self, name: str, roles: Iterable[Role], sha256: str, expires: str | None) -> None:
        """Store a credential. Repeating the very same call changes nothing."""

    def revoke(self, name: str) -> None:
        """Remove a credential, or raise NotFound."""


def stamp(moment: datetime) -> str:
    """Return a time as credentials have it."""
    return moment.astimezone(UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def hashed(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def _entry(
    name: str, roles: list[str], created: str, sha256: str, expires: str | None = None
) -> tuple[str, Credential]:
    """Check the fields of one JSON object in the file, or raise TypeError or ValueError."""
    times = ((TIME_PATTERN, time) for time in (created, created if expires is None else expires))
    fields = (NAME_PATTERN, name), (HASH_PATTERN, sha256), *times
    if not isinstance(roles, list) or not all(re.fullmatch(*one, re.ASCII) for one in fields):
        raise ValueError
    return sha256, Credential(name, tuple(map(Role, roles)), created, expires)


def _decode(data: bytes, name: str) -> dict[str, Credential]:
    payload = payload_of(Kind.CREDENTIALS, data, name)
    if data != wrap(Kind.CREDENTIALS, None, payload, version_of(data)):
        raise FormatError(f"{name} is malformed: credentials have a blank header")
    try:
        if not isinstance(listed := json.loads(payload), list):
            raise TypeError
        known = dict(_entry(**fields) for fields in listed)
    except (TypeError, ValueError, RecursionError):
        raise FormatError(f"{name} is malformed: it is not a list of valid credentials") from None
    if len({one.name for one in known.values()}) != len(listed):
        raise FormatError(f"{name} is malformed: two credentials share a name or a hash")
    return known


class CredentialFile:
    """A folder's credentials. Every call reads the file, so any process's change counts at once."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        self._last: tuple[bytes, dict[str, Credential]] | None = None

    def by_hash(self) -> dict[str, Credential]:
        try:
            with explained("read", self.path):
                data = self.path.read_bytes()
        except NotFound:
            return {}
        last = self._last
        if last is None or last[0] != data:
            last = self._last = data, _decode(data, str(self.path))
        return last[1]

    def all(self) -> list[Credential]:
        """Return the credentials, oldest first."""
        return list(self.by_hash().values())

    def find(self, secret: str) -> Credential | None:
        """Look a secret up. The time that this takes depends on its hash, which is no secret."""
        return self.by_hash().get(hashed(secret))

    def add(self, name: str, roles: Iterable[Role], sha256: str, expires: str | None) -> None:
        """Store a credential. Repeating the very same call changes nothing."""
        new = Credential(name, tuple(sorted(set(roles))), stamp(datetime.now(UTC)), expires)
        with self._changing() as entries:
            for old_hash, old in entries.items():
                if (old_hash, old._replace(created=new.created)) == (sha256, new):
                    return
                if old.name == name or old_hash == sha256:
                    raise NameTaken(
                        f"there is already a credential named {old.name}",
                        hint="revoke it first, or choose another name",
                    )
            if len(entries) >= _MOST_CREDENTIALS:
                raise LimitExceeded(f"a server may have {_MOST_CREDENTIALS:,} credentials")
            entries[sha256] = new

    def revoke(self, name: str) -> None:
        with self._changing() as entries:
            hashes = {one.name: sha256 for sha256, one in entries.items()}
            if name not in hashes:
                raise NotFound("there is no credential of that name")
            del entries[hashes[name]]

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Credential]]:
        """Give the entries to change, and then save them.

        This locks the folder, not the archive, so that revoking never waits for a writer of mail.
        """
        with explained("write", self.path):
            folder = os.open(self.path.parent, os.O_RDONLY | os.O_DIRECTORY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield (entries := dict(self.by_hash()))
            fields = (one._asdict() | {"sha256": sha256} for sha256, one in entries.items())
            listed = [{k: v for k, v in one.items() if v is not None} for one in fields]
            version = 1 + any(x.expires or Role.REVIEW in x.roles for x in entries.values())
            with new_file(self.path, replaces=Kind.CREDENTIALS.magic) as file:
                file.write(wrap(Kind.CREDENTIALS, None, json.dumps(listed).encode(), version))
                if os.geteuid() == 0:  # Root's umask must not keep the server from reading it.
                    os.fchown(file.fileno(), os.fstat(folder).st_uid, -1)
        finally:
            os.close(folder)
