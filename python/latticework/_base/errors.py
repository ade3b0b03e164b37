"""Every exception that the package raises on purpose."""

import re

DISK_FULL_HINT = "free some space and run the command again; what was committed is kept"

# Secrets that a user may give by mistake in place of a path, and that an error must not repeat.
# A URL with no scheme must have a port, since otherwise the query `from:a@b.com` would match.
_SECRETS = re.compile(
    r"""
      (:/+[^\s/:@]*:) [^\s/]+ (?=@)                               # A URL's password,
    | (?<!\S) ([^\s/:@]*:) [^\s/]+ (?=@(?:[\w.-]+|\[[\w:]+\]):\d)  # also with no scheme,
    | (?:(?i:4c54574b)|TFRXS) (?:[\w+/=\n-]|\\n){64,}              # and a key in hex or base64.
    """,
    re.ASCII | re.VERBOSE,
)


def without_secrets(text: str) -> str:
    """Return `text` with any password in a URL, and any encoded key, masked."""
    return _SECRETS.sub(
        lambda x: f"{x[x.lastindex]}***" if x.lastindex else "<a file's contents>", text
    )


class Error(Exception):
    """The base of all latticework errors. The message names the cause; `hint` says what to do."""

    hint: str | None

    def __init__(self, message: str, *, hint: str | None = None) -> None:
        super().__init__(without_secrets(message))
        self.hint = hint


class InputError(Error, ValueError):
    """An argument or a source cannot be used as given."""


class QueryError(InputError):
    """A query is malformed. The message points at the place, and `span` has its start and end."""

    span: tuple[int, int] | None = None


class PolicyError(InputError):
    """A policy is malformed, names what its schema lacks, or allows nobody."""


class LimitExceeded(InputError):
    """A message, a query, a schema or a policy is past a documented limit."""


class TlsRequired(InputError):
    """Credentials and tokens would cross a network in the clear."""


class FormatError(Error):
    """Stored data is damaged, truncated, of another kind, or from a newer release."""


class KeyMismatch(Error):
    """Two things were made for different keys, or a passphrase is wrong."""


class AccessDenied(Error):
    """The given keys do not fit a message or its policy, or a server refuses a credential."""


class OnHold(Error):
    """A message cannot be deleted or replaced until its hold is released."""


class NotFound(Error, LookupError):
    """A file, an archive or a message does not exist."""


class NoArchive(NotFound):
    """There is no archive in this folder or on this server yet, and one can be made there."""


class StorageError(Error):
    """Something could not be read or written: the disk is full, the path is taken, and so on."""

    @property
    def is_disk_full(self) -> bool:
        """Whether the same call may succeed once there is more free space."""
        return self.hint == DISK_FULL_HINT


class DeviceError(Error):
    """A device is missing, is out of memory, has crashed, or computes wrong answers."""


class NetworkError(Error):
    """A server or a cluster cannot be reached or trusted, is too busy, or answers nonsense."""


class Unavailable(NetworkError):
    """A server is away or busy, so the same call may succeed later."""
