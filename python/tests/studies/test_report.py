"""What a report makes of given samples."""

import re
from dataclasses import replace

from _latticework_bench.report import colours, plots, tables, writing
from _latticework_bench.report.points import merged
from _latticework_bench.report.published import PAPERS
from _latticework_bench.report.views import VIEWS
from _latticework_bench.results import Measurement, Result
from gpus import ROOT

COMMITTED = list(map(Result.load, sorted((ROOT / "bench" / "results").glob("*.json"))))


def result_of(*measurements, name="Desk"):
    machine = COMMITTED[0].machine | {"name": name, "devices": {"cuda:0": "A card"}}
    return replace(COMMITTED[0], machine=machine, measurements=measurements, skipped=[])


def text_of(*measurements):
    return writing.markdown(tables.sections([result_of(*measurements)]))


def search(seconds, subject="ntru-1024", pairs=200_000, **more):
    return Measurement("pairs", "search", subject, [seconds], {"pairs": pairs}, **more)


def test_the_first_screen_says_whether_a_gpu_ran_and_then_come_the_contents():
    text = text_of(search(0.02), search(0.0004, device="cuda:0"))
    assert re.findall("(?m)^## (.*)", text)[:3] == ["Summary", "Contents", "Machines"]
    assert "A real GPU ran." in text
    assert "the GPU cuda:0 (A card)" in text
    words = "The GPU is 50 times as fast as the CPU. The CPU is 35,100 times as fast as the paper."
    assert f"| 400 µs | 20 ms | 11.7 min | {words} |" in text
    slower = text_of(search(0.001, pairs=1000), search(0.002, pairs=1000, device="cuda:0"))
    assert "| 2 ms | 1 ms | 3.51 s, projected | The GPU is 2 times as slow as the CPU." in slower
    for others in ([], [search(0.0004, device="cuda:0", emulated=True)]):
        text = text_of(search(0.02), *others)
        assert ("No GPU ran" in text, "| not run | 20 ms |" in text) == (True, True)


def test_a_disturbed_figure_is_marked_and_meets_no_target():
    def trapdoor(t, **more):
        return Measurement(
            "peks", "trapdoor", "ntru-1024", [t * 2e-5], beside={"T": [2e-5]}, **more
        )

    text = text_of(trapdoor(4.6, disturbed=True))
    assert "| Trapdoor | 4.6 T | 40 T | disturbed |" in text
    assert "| ntru-1024 | 92 µs (4.6 T), disturbed |" in text
    assert ("disturbed 1 of the 1 times" in text, "as fast as the paper" in text) == (True, False)
    for order in (1, -1):
        both = text_of(*[trapdoor(4.6, disturbed=True), trapdoor(23)][::order])
        assert ("| Trapdoor | 23 T | 40 T | met |" in both, "4.6 T" in both) == (True, False)


def test_every_system_of_the_papers_has_our_figure_but_the_broken_ones():
    parts = [x for x in tables.sections(COMMITTED) if x.title.startswith("Beside the paper")]
    rows = [row for part in parts for row in part.table[1:]]
    assert (len(parts), len(rows)) == (5, sum(len(paper.figures) for paper in PAPERS))
    lacking = [row for row in rows if not row[4][0].isdecimal()]
    assert {row[0].split()[0] for row in lacking} == {"YCT14", "YJ14", "DAC-MACS"}
    assert all("published break" in row[5] for row in lacking)


def test_a_search_that_is_too_slow_to_measure_is_projected():
    text = text_of(search(6, "BCOP", 10_000), search(0.7, "BCOP", 1000))
    assert "| 3.34 h | Xeon E5-2676 | 120 s, projected | BCOP | 100 times as fast |" in text


def test_a_scheme_has_one_colour_of_its_own_in_every_plot():
    every = [*colours.SCHEMES.values(), *colours.GREYS]
    assert len(set(every)) == len(every)
    studies = "peks", "sizes", "pairs", "ese", "abe", "kp-abe", "authorities", "growth", "rhibe"
    subjects = {x.measurement.subject for x in merged(COMMITTED) if x.measurement.study in studies}
    assert all(map(colours.scheme_of, subjects))
    [view] = [one for one in VIEWS if one.name == "pairs"]
    for names in (["BCOP"], ["ntru-1024", "deterministic tags", "BCOP"]):
        measurements = [search(1, name) for name in names]
        points = merged([result_of(*measurements), result_of(*measurements[::-1], name="Pi")])
        picture = plots.draw(view, view.grid(points), "").decode().upper()
        assert {x for x, colour in colours.SCHEMES.items() if colour in picture} == set(names)
