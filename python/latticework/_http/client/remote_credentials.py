"""A server's credentials, as an administrator changes them over HTTP."""

from collections.abc import Iterable
from threading import Event

from latticework._base.errors import NotFound
from latticework._http.answers import ListedCredentials
from latticework._http.client.session import Session
from latticework._http.protocol import Route
from latticework._store.credentials import Credential
from latticework._store.role import Role


class RemoteCredentials:
    """Asks a server to call `by_hash`, `add` and `revoke` on its `CredentialFile`."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def by_hash(self) -> dict[str, Credential]:
        listed = self._session.ask(ListedCredentials, Route.LIST_CREDENTIALS).credentials
        return {x.sha256: Credential(x.name, tuple(x.roles), x.created, x.expires) for x in listed}

    def add(self, name: str, roles: Iterable[Role], sha256: str, expires: str | None) -> None:
        body = {"roles": sorted(set(roles)), "sha256": sha256, "expires": expires}
        self._session.request(Route.ADD_CREDENTIAL, body, name=name)

    def revoke(self, name: str) -> None:
        doubt = Event()
        try:
            self._session.request(Route.REVOKE_CREDENTIAL, name=name, on_doubt=doubt.set)
        except NotFound:
            if not doubt.is_set():  # Otherwise an attempt whose answer was lost has revoked it.
                raise
