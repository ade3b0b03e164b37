"""The names of a zip file's members, which attachments and sources share."""

import struct
import zipfile
import zlib
from contextlib import suppress

_ZIP_NAME_IS_UTF8 = 0x800
_ZIP_UNICODE_PATH = 0x7075  # An extra field: a version, the CRC of the plain name, and UTF-8.


def zip_path(member: zipfile.ZipInfo) -> str:
    """Return a member's path. Its `filename` would differ between versions of Python."""
    path = member.orig_filename
    if not member.flag_bits & _ZIP_NAME_IS_UTF8:
        raw = text = path.encode("cp437")
        extra = member.extra
        while len(extra) >= 4:
            kind, size = struct.unpack_from("<HH", extra)
            if kind == _ZIP_UNICODE_PATH and extra[4:9] == struct.pack("<BI", 1, zlib.crc32(raw)):
                text = extra[9 : 4 + size] or raw
            extra = extra[4 + size :]
        with suppress(UnicodeDecodeError):  # Many programs write UTF-8 and do not say so.
            path = text.decode()
    return path.partition("\0")[0].replace("\\", "/")
