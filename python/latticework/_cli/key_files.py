"""Reading and writing the files of keys, and asking for their passphrases."""

import os
from functools import partial
from pathlib import Path
from typing import TypeVar

import latticework as lw
from latticework._cli.terminal import UsageError, printable

_Key = TypeVar("_Key", "lw.SecretKey", "lw.abe.MasterKey", "lw.abe.AttributeKey")


_PASSPHRASE_VARIABLE = "LATTICEWORK_PASSPHRASE"


def _passphrase(prompt: str, *, twice: bool = False) -> str:
    if given := os.environ.get(_PASSPHRASE_VARIABLE):
        return given
    from getpass import getpass

    try:
        os.close(os.open("/dev/tty", os.O_RDWR))
        typed = getpass(f"{printable(prompt)}: ")
        if twice and getpass("The same again: ") != typed:
            raise lw.InputError("the two passphrases differ")
    except (EOFError, OSError):
        raise lw.InputError(
            "a passphrase is needed, and none could be read from a terminal",
            hint=f"set {_PASSPHRASE_VARIABLE}",
        ) from None
    return typed


def new_passphrase(is_wanted: bool) -> str | None:
    """Ask for a new key's passphrase, if it is to have one."""
    return _passphrase("Passphrase", twice=True) if is_wanted else None


def load_protected(kind: type[_Key], path: Path) -> _Key:
    """Read a key, asking for its passphrase if it has one."""
    return kind.load(path, passphrase=lambda: _passphrase(f"Passphrase for {path}"))


def require_a_key(key: Path | None, attributes: list[Path] | None) -> None:
    """Refuse to go on with nothing that could open a message."""
    if not key and not attributes:
        raise UsageError("no key was named", hint="add --key NAME.key, or --attributes USER.key")


def _attribute_keys(paths: list[Path]) -> "list[lw.abe.AttributeKey]":
    """Read files, and each *.key of folders. A passphrase is asked for again only if it fails."""
    keys: list[lw.abe.AttributeKey] = []
    typed = None

    def ask(file: Path) -> str:
        nonlocal typed
        return (typed := _passphrase(f"Passphrase for {file}"))

    for path in paths:
        files = sorted(path.glob("[!.]*.[kK][eE][yY]")) if path.is_dir() else [path]
        if not files:
            raise lw.NotFound(f"{path} has no attribute key", hint="their names must end in .key")
        for file in files:
            try:
                keys.append(lw.abe.AttributeKey.load(file, passphrase=typed or partial(ask, file)))
            except lw.KeyMismatch:
                if not keys:
                    raise
                keys.append(lw.abe.AttributeKey.load(file, passphrase=partial(ask, file)))
    return keys


def load_keys(
    archive: "lw.Archive", key_path: Path | None, attribute_paths: list[Path] | None
) -> tuple["lw.SecretKey | None", "list[lw.abe.AttributeKey] | None"]:
    """Read whichever keys were named to open an archive's messages."""
    key = load_protected(lw.SecretKey, key_path) if key_path else None
    if key is not None:
        archive.check_key(key, str(key_path))
    return key, _attribute_keys(attribute_paths or []) or None


def new_pair(name: str) -> tuple[Path, Path]:
    """Return NAME.key and NAME.pub, if both are free."""
    stem = name.removesuffix(".key")
    if not Path(stem).name or stem.endswith("/"):
        raise UsageError(f"NAME must end in a file name, not {name!r}")
    paths = Path(f"{stem}.key"), Path(f"{stem}.pub")
    for path in filter(os.path.lexists, paths):
        raise lw.StorageError(
            f"{path} already exists, and is never overwritten",
            hint="choose another name, or move the old file away",
        )
    return paths


def save_pair(
    secret: "lw.SecretKey | lw.abe.MasterKey",
    public: "lw.PublicKey | lw.abe.PublicKey",
    paths: tuple[Path, Path],
    passphrase: str | None,
) -> None:
    """Write both files, or neither."""
    secret.save(paths[0], passphrase=passphrase)
    try:
        public.save(paths[1])
    except BaseException:
        paths[0].unlink()  # Nothing has been sealed for it, and it would block another try.
        raise
