"""The study `baselines`."""

from _latticework_bench.baselines.attributes import attribute_study
from _latticework_bench.baselines.hierarchy import hierarchy_study
from _latticework_bench.baselines.keywords import keyword_study
from _latticework_bench.lab import Lab


def study(lab: Lab) -> None:
    """Measure them all. Those on the curve are skipped if pymcl is not there."""
    for family in (keyword_study, attribute_study, hierarchy_study):
        family.study(lab)
