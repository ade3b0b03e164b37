"""`Archive`: every operation on stored mail, the same for a folder and for a server.

Each file here holds one group of its methods.
"""

from latticework._api.archive.reviewing import Reviewing
from latticework._api.archive.upkeep import Upkeep


class Archive(Upkeep, Reviewing):
    """Sealed messages that can be searched without any key, in a folder or behind a server.

    It comes from `create` or `open`. Threads and processes may use one archive at the same time:
    each search sees one committed state, and writers take turns. `len` counts its messages. It
    pickles as its path or URL alone.

    With a URL, any call may also raise NetworkError, or AccessDenied if the server refuses the
    credential. The server then searches on devices of its own choice.
    """
