"""`Credentials`, which says who may use a server."""

from __future__ import annotations

import os
import re
import secrets
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from latticework._base.arguments import expect, expect_many
from latticework._base.errors import InputError, NotFound
from latticework._base.files import CATALOGUE_NAME, StrPath, explained, make_folder
from latticework._base.secrecy import discreet
from latticework._store.credentials import (
    NAME_PATTERN,
    Credential,
    CredentialFile,
    CredentialList,
    hashed,
    stamp,
)
from latticework._store.role import Role
from latticework._store.store import is_url, is_vacant

_UNITS = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def new_secret() -> str:
    """Draw a credential's secret. The prefix lets a scanner recognise one that has leaked."""
    return f"lwc_{secrets.token_hex(32)}"


def folder_for_serving(path: StrPath, *, may_create: bool) -> Path:
    """Return the absolute path of a folder that is an archive or is empty, or raise NotFound."""
    folder = Path(path).absolute()
    if not os.path.lexists(folder) and not may_create:
        raise NotFound(f"there is no archive at {path}")
    if not os.path.lexists(folder / CATALOGUE_NAME) and not is_vacant(folder):
        raise NotFound(f"{path} is neither an archive nor an empty folder")
    with explained("create", path):
        make_folder(folder)
    return folder


def _check_name(name: str) -> None:
    if re.search("lwc_[0-9a-f]{16}", expect(name, str, "the name")):
        raise InputError("that is a credential's secret, and not its name")
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError(
            f"a credential's name is up to 64 letters, digits and . _ @ -, not {name!r:.80}"
        )


def _moment(text: str) -> datetime | timedelta:
    length = re.fullmatch(r"(\d{1,9}) ?([a-z]+)", text.strip().lower(), re.ASCII)
    for short, unit in _UNITS.items():
        if length and length[2] in (short, unit, unit[:-1]):
            return timedelta(**{unit: int(length[1])})
    moment = datetime.fromisoformat(text.strip())
    return moment.replace(tzinfo=UTC) + timedelta(1) if len(text.strip()) <= 10 else moment


def _end_of(expires: str | timedelta | datetime) -> str:
    try:
        moment = _moment(expires) if isinstance(expires, str) else expires
        now = datetime.now(UTC)
        end = stamp(now + moment if isinstance(moment, timedelta) else moment)
    except (AttributeError, OverflowError, ValueError):
        hint = "write 90min, 12h, 30d, 2w or a date such as 2030-01-31"
        raise InputError(f"{expires!r:.80} is not a length of time or a date", hint=hint) from None
    if end <= stamp(now):
        raise InputError(f"the credential would have expired already, at {end}")
    return end


class Credentials:
    """The credentials of a server's clients. A running server obeys a change at once.

        secret = lw.Credentials("mail.lw").add("gateway", "write")
        archive = lw.Archive.open("http://127.0.0.1:8420", credential=secret)

    Args:
        path: The folder that the server serves, or the server's URL.
        credential: For a URL, an administrator's secret; by default LATTICEWORK_CREDENTIAL.
        ca_file: As for `Archive.open`.
    """

    @discreet
    def __init__(
        self, path: StrPath, *, credential: str | None = None, ca_file: StrPath | None = None
    ) -> None:
        self._path = path
        self._remote = None
        if is_url(path):
            from latticework._http.client.remote_credentials import RemoteCredentials
            from latticework._http.client.session import Session

            self._remote = RemoteCredentials(Session(os.fspath(path), credential, ca_file))

    def _entries(self, *, may_create: bool = False) -> CredentialList:
        return self._remote or CredentialFile(folder_for_serving(self._path, may_create=may_create))

    @property
    def is_new(self) -> bool:
        """Whether no credential was ever added. Revoking them all does not make this true again."""
        return not self._remote and not os.path.lexists(CredentialFile(Path(self._path)).path)

    @discreet
    def add(
        self,
        name: str,
        roles: Role | str | Iterable[Role | str],
        *,
        expires: str | timedelta | datetime | None = None,
    ) -> str:
        """Make a credential with one role or several, and return its secret.

        Only a hash is stored, so the secret cannot be had again. `name` is what the server's log
        calls the client. A folder that does not exist is made. `expires` is a length of time, such
        as "30d", "12h" or "2w", or a time. A date such as "2030-01-31" lasts to its end in UTC.

        Raises:
            StorageError: Another credential has that name.
        """
        _check_name(name)
        given = [roles] if isinstance(roles, str) else [*expect_many(roles, "roles")]
        if not given or any(role not in [*Role] for role in given):
            raise InputError("roles must be one or more of read, review, write and admin")
        end = None if expires is None else _end_of(expires)
        secret = new_secret()
        self._entries(may_create=True).add(name, map(Role, given), hashed(secret), end)
        return secret

    def list(self) -> list[Credential]:
        """Return each credential's name, roles and dates, oldest first."""
        return [*self._entries().by_hash().values()]

    @discreet
    def revoke(self, name: str) -> None:
        """Remove a credential, or raise NotFound if none has that name."""
        _check_name(name)
        self._entries().revoke(name)
