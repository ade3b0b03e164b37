"""`Section`: a part of a report, before it is given a form."""

import re
from typing import NamedTuple

from _latticework_bench.report.views import View


class Section(NamedTuple):
    """A blank line parts the paragraphs of its text. The first row of its table is the heading."""

    title: str
    text: str
    table: list[list[str]]
    view: View | None = None

    @property
    def anchor(self) -> str:
        """What a link to it ends with, in Markdown too."""
        return re.sub(r"[^\w -]", "", self.title.lower()).replace(" ", "-")
