"""A name under which an attachment can be saved, whatever its sender has called it."""

import os
import re

# Besides what no file system takes, these are the marks that reorder or hide a name's letters.
_UNSAFE = re.compile(
    '[\0-\x1f\x7f-\x9f:*?"<>|\u200b-\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufeff]'
)
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$)", re.IGNORECASE)
_MOST_STEM_BYTES, _MOST_SUFFIX_BYTES = 160, 32


def safe_name(name: str) -> str:
    """Return a name with no folder in it, which is neither hidden nor like a command's option."""
    name = _UNSAFE.sub("_", re.split(r"[/\\]", name)[-1]).lstrip(" .-~").rstrip(" .")
    stem, suffix = os.path.splitext("_" * bool(_DEVICE.match(name)) + (name or "attachment"))  # noqa: PTH122
    cut = stem.encode()[:_MOST_STEM_BYTES], suffix.encode()[:_MOST_SUFFIX_BYTES]
    return "".join(part.decode(errors="ignore") for part in cut)
