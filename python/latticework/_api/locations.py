"""From the name of an archive to what holds it. Each kind loads its libraries on first use."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from latticework._base.errors import InputError
from latticework._base.files import StrPath
from latticework._formats.header import Header
from latticework._index.kinds import Scanner
from latticework._store.folder import Folder
from latticework._store.store import Store, is_url
from latticework._text.keywords.words import FIRST_RULE

if TYPE_CHECKING:
    from distributed import Client

    from latticework._http.client.session import Session


def scanner_for(cluster: str | Client | None) -> Scanner:
    """Return what scans a folder's segments."""
    if cluster is None:
        return Scanner()
    from latticework._cluster.cluster_scanner import ClusterScanner

    return ClusterScanner(cluster)


def session_for(
    url: StrPath, credential: str | None, ca_file: StrPath | None, cluster: object = None
) -> Session:
    """Return the connections to a server."""
    if cluster is not None:
        raise InputError(
            "a cluster goes with a folder, not with a server's URL",
            hint="give the cluster to `latticework serve`",
        )
    from latticework._http.client.session import Session

    return Session(os.fspath(url), credential, ca_file)


def open_store(
    place: StrPath, credential: str | None, ca_file: StrPath | None, cluster: str | Client | None
) -> Store:
    """Open the archive in a folder, or behind a URL."""
    if not is_url(place):
        return Folder(place, scanner_for(cluster))
    from latticework._http.client.remote import Remote

    return Remote(session_for(place, credential, ca_file, cluster))


def create_store(
    place: StrPath,
    key: Header,
    credential: str | None,
    ca_file: StrPath | None,
    cluster: str | Client | None,
) -> Store:
    """Make an empty archive for a key in a folder, or on a server that has none."""
    header = key._replace(rule=FIRST_RULE)
    if not is_url(place):
        from latticework._store.writer import create

        scanner = scanner_for(cluster)
        create(Path(place), header)
        return Folder(place, scanner)
    from latticework._http.client.remote import Remote

    return Remote.create(session_for(place, credential, ca_file, cluster), header)
