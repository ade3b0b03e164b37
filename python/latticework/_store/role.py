"""The roles of a server's clients. The command line reads them at start-up, so they stand alone."""

from enum import StrEnum


class Role(StrEnum):
    """What a credential allows: to search and fetch, to tag as well, to add mail, or all."""

    READ = "read"
    REVIEW = "review"
    WRITE = "write"
    ADMIN = "admin"
