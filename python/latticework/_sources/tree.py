"""The files that a path names: one file, a named pipe, or all those in a tree of folders."""

import io
import os
import stat
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from latticework._base.files import CATALOGUE_NAME, is_left_to_sqlite
from latticework._sources.clutter import CLUTTER_FOLDERS
from latticework._sources.containers import read_file
from latticework._sources.pipe import Stop
from latticework._sources.source import Found, Place, Skipped, explain

# Whether a file in a tree is a source too, and so is read even if it looks like an index.
IsNamed = Callable[[os.DirEntry[str]], bool]


class SourcePath(NamedTuple):
    """A path as the user gave it, and with its links resolved."""

    spelled: str
    real: Path

    def place_of_file(self) -> Place:
        """Return the place of the file at this path. It has folders only if it is in a Maildir."""
        folder, name = self.real.parent, self.real.name
        above, own = _split(folder)
        place = Place(self.spelled, own, name, named=True, above=above, home=folder.name)
        return place if place.is_delivered else replace(place, parents=(), above=folder.parts)


def _split(folder: Path) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Split a folder's path before its name, or for `cur` and `new` before their Maildir's."""
    own = 2 if folder.name in ("cur", "new") else 1
    return folder.parts[:-own], folder.parts[-own:]


def is_reached(path: Path, is_source: Callable[[Path], bool]) -> bool:
    """Tell whether `path` is read anyway, as part of a folder that is a source."""
    for folder in path.parents:
        if is_source(folder):
            return CLUTTER_FOLDERS.isdisjoint(path.relative_to(folder).parts)
    return False


def read_path(source: SourcePath, is_named: IsNamed, stop: Stop) -> Found:
    """Yield what a file, a named pipe or a folder holds."""
    try:
        mode = Path(source.spelled).stat().st_mode
        if stat.S_ISDIR(mode):
            yield from _Tree(source, is_named).read()
        elif stat.S_ISREG(mode):
            yield from _read_file_at(source.place_of_file())
        else:  # It is a pipe, such as the shell's <(...), whose name means nothing.
            yield from _read_file_at(Place(source.spelled, (), "", named=True), stop)
    except OSError as error:
        yield Skipped(source.spelled, explain(error))


def _open_at_once(path: str, flags: int) -> int:
    """Open a named pipe without waiting for its writer, since that wait could not be stopped."""
    descriptor = os.open(path, flags | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return descriptor


def _read_file_at(place: Place, stop: Stop | None = None) -> Found:
    if is_left_to_sqlite(place.path):
        yield Skipped(place.path, "an archive's catalogue, or a file that is named like one")
        return
    with io.FileIO(place.path, opener=_open_at_once if stop else None) as file:
        yield from read_file(file, place, stop)


def _is_part_of_archive(name: str) -> bool:
    return name in ("lock", "segments") or name.startswith(
        (CATALOGUE_NAME, "credentials.", "audit.")
    )


class _Folder(NamedTuple):
    names: tuple[str, ...]  # Its path from the root of the tree.
    real_name: str
    entries: list[os.DirEntry[str]]  # Those that are still to come, last first.


class _Tree:
    """Walks a folder, depth first and in the order of the names' bytes. Links are followed."""

    def __init__(self, root: SourcePath, is_named: IsNamed) -> None:
        self._root = root
        self._is_named = is_named
        self._above, self._own_names = _split(root.real)
        self._entered: set[str] = set()
        self._open: list[_Folder] = []

    def read(self) -> Found:
        yield from self._enter(self._root.spelled, ())
        while self._open:
            if not (folder := self._open[-1]).entries:
                self._open.pop()
                continue
            entry = folder.entries.pop()
            try:
                yield from self._visit(entry, folder)
            except OSError as error:
                yield Skipped(entry.path, explain(error))

    def _enter(self, path: str, names: tuple[str, ...]) -> Found:
        if (real := os.path.realpath(path)) in self._entered:
            return
        self._entered.add(real)
        with os.scandir(path) as listing:
            entries = sorted(listing, key=lambda entry: os.fsencode(entry.name), reverse=True)
        if {CATALOGUE_NAME, "lock"} <= {entry.name for entry in entries}:  # It is an archive.
            entries = [entry for entry in entries if not _is_part_of_archive(entry.name)]
            if not names and all(entry.name in ("credentials", "audit") for entry in entries):
                yield Skipped(path, "a latticework archive, which is sealed already")
        self._open.append(_Folder(names, Path(real).name, entries))

    def _visit(self, entry: os.DirEntry[str], folder: _Folder) -> Found:
        names = (*folder.names, entry.name)
        if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():  # noqa: PTH112
            if entry.name not in CLUTTER_FOLDERS:
                yield from (self._follow if entry.is_symlink() else self._enter)(entry.path, names)
            return
        is_named = self._is_named(entry)
        home = Path(os.path.realpath(entry)).parent.name if entry.is_symlink() else folder.real_name
        parents = (*self._own_names, *folder.names)
        place = Place(entry.path, parents, entry.name, is_named, self._above, home)
        if place.is_being_delivered and not is_named:
            return
        if entry.is_file():
            yield from _read_file_at(place)
        else:
            entry.stat()  # Raises for a link that leads nowhere.
            yield Skipped(entry.path, "not a regular file")

    def _follow(self, link: str, names: tuple[str, ...]) -> Found:
        target = Path(os.path.realpath(link))
        here = Path(os.path.realpath(Path(link).parent))
        if here.is_relative_to(target) or self._root.real.is_relative_to(target):
            yield Skipped(link, "a symbolic link that loops back to a folder above it")
        elif not is_reached(target, self._root.real.__eq__):
            yield from self._enter(link, names)
