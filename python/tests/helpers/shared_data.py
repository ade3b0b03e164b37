"""Test data from other projects, which is kept beside the repository and not in it."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[4] / "shared" / "data"

_ABSENT = [
    name
    for name in ("enron-sample.tar.xz", "mail-cases", "mail-formats", "outlook", "real-life")
    if not (SHARED / name).exists()
]

needs_shared = pytest.mark.skipif(
    bool(_ABSENT), reason=f"absent from ../shared/data: {', '.join(_ABSENT)}"
)
