"""An annotation as an archive holds it: one sealed change to a message's tags or notes."""

from typing import NamedTuple

MARK_BYTES = 16
MOST_SEALED_BYTES = 1 << 16
KEY_HOLDER = 0  # The id under which the keys of other annotations are stored.


class SealedAnnotation(NamedTuple):
    """`mark` is random, so that one which is sent twice is stored once."""

    id: int
    mark: bytes
    sealed: bytes


class AnnotationPage(NamedTuple):
    """Some annotations in order, the place after them, and how many the archive has in all."""

    annotations: list[SealedAnnotation]
    place: int
    total: int
