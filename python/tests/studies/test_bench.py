"""`bench` and its report. No test here depends on how long anything takes."""

import base64
import csv
import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

import latticework as lw
from _latticework_bench import running
from _latticework_bench.baselines import study as baselines
from _latticework_bench.baselines.attributes.catalogue import SCHEMES
from _latticework_bench.baselines.keywords import tags
from _latticework_bench.baselines.names import GENTRY
from _latticework_bench.lab import Lab, Settings
from _latticework_bench.report import tables, units, writing
from _latticework_bench.report.points import merged
from _latticework_bench.report.views import VIEWS
from _latticework_bench.results import Measurement, Result
from gpus import ROOT, emulated, require_cuda
from latticework import _native
from support import message, run, write_tree

CORE = Path(_native.__file__).with_name("latticework-bench")
TINY = ["--quick", "--repeats", "2", "--pairs", "40,300", "--queries", "1,9", "--attributes", "2"]
TINY += ["--degrees", "256", "--batches", "3", "--threads", "1,2", "--messages", "20"]
COMMITTED = sorted((ROOT / "bench" / "results").glob("*.json"))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    made = tmp_path_factory.mktemp("bench")
    devices = "--device", "cpu", "--device", "reference"
    studies = *(name for name in running.USUAL if name != "gpu"), "indexes", "server"
    out = run("bench", *studies, *TINY, *devices, "--name", "Desk", "-o", made).out
    assert out.split() == [str(made / "desk.json"), str(made / "report.html")]
    return made


@pytest.fixture
def result(folder):
    return Result.load(folder / "desk.json")


def text_of(*results):
    return writing.markdown(tables.sections(results))


def test_a_result_has_every_study_every_sample_and_the_machine(result):
    assert {one.study for one in result.measurements} == {
        *set(running.USUAL) - {"gpu", "baselines"},
        *("ese", "kp-abe", "authorities", "indexes", "server"),
    }
    assert "real mail" in {one["what"] for one in result.skipped}
    assert result.machine["simd"] == _native.describe("cpu").split()[0]
    assert (result.machine["emulated"], "driver" in result.machine) == (False, True)
    assert re.match(r"[0-9a-f]{12}|unknown", result.commit)
    passes = [one for one in result.measurements if one.study == "queries" and one.device == "cpu"]
    assert [one.sweep for one in passes] == [{"pairs": 300, "queries": n} for n in (1, 9)]
    assert all([*map(len, [x.samples, x.beside["T"], x.beside["read"]])] == [2] * 3 for x in passes)
    sizes = {(x.subject, x.operation): x.best for x in result.measurements if x.study == "sizes"}
    assert sizes["ntru-1024", "ciphertext"] == 3360


def test_a_usual_run_passes_over_the_gpu_study_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "USUAL", ("gpu",))
    path = running.run([], Settings(devices=["cpu"]), tmp_path)
    assert Result.load(path).skipped == [{"what": "gpu", "why": "no GPU is in use"}]


def test_every_measurement_is_in_some_view(result):
    results = [result, *map(Result.load, COMMITTED)]
    for point in merged(results):
        assert any(view.grid([point]) for view in VIEWS), point


def test_the_page_stands_alone_and_keeps_published_figures_apart(folder):
    page = (folder / "report.html").read_text()
    assert not re.search(r"https?:|<script|<link", page)
    pictures = {base64.b64decode(data) for data in re.findall(r'base64,([^"]*)"', page)}
    assert pictures == {path.read_bytes() for path in folder.glob("*.svg")}
    assert len(pictures) > 10
    assert all(ElementTree.fromstring(picture).tag.endswith("svg") for picture in pictures)
    for section in page.split("<section")[1:]:
        is_comparison = re.search("<h2>(Beside the paper|Decryption by lattices against)", section)
        assert bool(is_comparison) == bool(re.search("192-bit|PALISADE|Rabe|KGC|, AVX", section))
    assert re.findall('href="#(.*?)"', page) == re.findall('<section id="(.*?)"', page)[1:]
    with (folder / "report.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {row["origin"] for row in rows if "192-bit" in row["subject"]} == {"published"}
    assert {row["machine"] for row in rows if row["origin"] == "measured"} == {"Desk"}


def test_machines_are_merged_under_their_own_names(result, folder, tmp_path):
    name = "=Pi | <b>$x$"
    other = replace(result, machine=result.machine | {"name": name, "emulated": True})
    other.measurements = [
        replace(x, emulated=True) for x in result.measurements if x.study == "ladder"
    ]
    other.save(tmp_path / "other.json")
    replace(result, measurements=other.measurements[:0]).save(tmp_path / "same.json")
    ladder = [one for one in result.measurements if one.study == "ladder"]
    replace(result, measurements=ladder).save(tmp_path / "desk.json")
    shutil.copy(folder / "abe.svg", tmp_path)
    run("bench", "report", *tmp_path.glob("*.json"), "-o", tmp_path)
    assert [path.name for path in tmp_path.glob("*.svg")] == ["ladder.svg"]
    text = (tmp_path / "report.md").read_text()
    assert "| the fold, scalar, Desk, 300 pairs |" in text
    assert "| the fold, scalar, =Pi \\| \\<b>$x$, emulated |" in text
    assert "<b>" not in (tmp_path / "report.html").read_text()
    assert "\nemulated,'=Pi" in (tmp_path / "report.csv").read_text()
    assert "Desk (0123)" in text_of(result, replace(result, commit="0123"))


def test_targets_and_crossovers_follow_from_the_samples(result):
    def test(seconds, pairs=200_000, **more):
        return Measurement(
            "queries",
            "test",
            "ntru-1024",
            seconds,
            {"queries": 64, "pairs": pairs},
            {"T": [20e-6]},
            **more,
        )

    def text(*measurements):
        return text_of(replace(result, measurements=measurements))

    assert "| 64 queries, each test | T/500 | T/420 | met |" in text(test([9e-8, 4e-8]))
    assert "| 64 queries, each test | T/250 | T/420 | missed |" in text(test([8e-8]))
    assert "## Targets" not in text(test([4e-8], emulated=True), test([4e-8], 300))
    mixed = text(test([8e-8]), test([4e-8], 300), test([9e-8]))
    assert "| ntru-1024 | 80 ns (T/250) |\n| ntru-1024, 300 pairs | 40 ns (T/500) |" in mixed
    assert mixed.count("64 queries, each test") == 1
    times = {("in place", "cpu"): (2, 2, 2, 2), ("resident", "cuda:0"): (1, 3, 1, 1)}
    times["streamed", "cuda:0"] = 1, 1, 1, 3
    searches = [
        Measurement("gpu", "search", subject, [seconds], {"pairs": 10**i}, device=device)
        for (subject, device), row in times.items()
        for i, seconds in enumerate(row)
    ]
    assert "Resident, cuda:0 overtakes the CPU at 100. Streamed, cuda:0 does not" in text(*searches)
    assert [units.quantity(x, "s") for x in (0.9997e-3, 348, 702.6, 12024)] == [
        "1 ms",
        "348 s",
        "11.7 min",
        "3.34 h",
    ]


def test_the_manual_is_made_from_the_committed_results():
    results = list(map(Result.load, COMMITTED))
    assert not any(one.quick or not re.fullmatch("[0-9a-f]{12}", one.commit) for one in results)
    assert (ROOT / "docs" / "performance" / "results.md").read_text() == text_of(*results)


def test_report_has_a_help_of_its_own():
    out = run("bench", "report", "--help").out
    assert (out.startswith("Usage: latticework bench report"), "--quick" in out) == (True, False)


def test_an_emulated_gpu_runs_every_study_and_is_called_emulated(tmp_path):
    line = "-m", "latticework", "bench", "pairs", "ntt", "ladder", "gpu", "abe", *TINY
    emulated(*line, "--device", "cuda", "-o", tmp_path)
    [path] = tmp_path.glob("*.json")
    on_gpu = [one for one in Result.load(path).measurements if one.device == "cuda:0"]
    assert {one.study for one in on_gpu} == {"pairs", "ntt", "ladder", "gpu", "abe"}
    assert {"resident", "streamed", "cuFFT", "2^27 by cuFFT"} <= {one.subject for one in on_gpu}
    assert all(one.emulated for one in on_gpu)
    text = (tmp_path / "report.md").read_text()
    assert ("overtake" in text, "No GPU ran. The GPU's code ran in an emulator" in text) == (
        False,
        True,
    )


def test_the_core_needs_no_python_and_fits_the_memory_that_it_has():
    line = [CORE, "pairs", "--device=cpu", "--threads", "1", "--repeats", "1", "--memory-mb", "5"]
    done = subprocess.run(line, capture_output=True, check=True, env={})
    result = Result.parse(done.stdout, "stdout")
    assert [one.sweep["pairs"] for one in result.measurements] == [1000, 5_000_000 // 3360]
    assert "pairs at 1000000 pairs" in [one["what"] for one in result.skipped]
    board = subprocess.check_output([CORE, "none", "--device", "cpu", "--emulated"])
    machine = Result.parse(board, "stdout").machine
    assert (machine["emulated"], machine["name"]) == (True, machine["architecture"])


def test_the_core_names_an_unknown_option_and_keeps_any_name():
    done = subprocess.run([CORE, "none", "--pears", "3"], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr == "error: there is no option --pears; --help lists them\n"
    name = 'Büro "3"\t'.encode() + b"\xff"
    out = subprocess.check_output([CORE, "--device", "cpu", "none", "--name", name])
    assert Result.parse(out, "stdout").machine["name"] == 'Büro "3"\t\ufffd'


def test_the_core_on_the_path_takes_the_cuda_back_end_from_its_own_folder(tmp_path):
    require_cuda()
    (tmp_path / "liblatticework_cuda.so").write_bytes(b"not this one")
    env = os.environ | {"PATH": str(CORE.parent)}
    line = [CORE.name, "sizes", "--device", "cuda:0"]
    done = subprocess.run(line, env=env, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "cuda:0" in json.loads(done.stdout)["machine"]["devices"]


def test_given_mail_is_named_so_and_no_result_is_overwritten(tmp_path):
    write_tree(tmp_path, {f"in/{i}.": message(f"gas price {i}") for i in range(3)})
    for expected in ("out/pi.json", "out/pi-2.json"):
        line = "bench", "mailbox", "--mail", "in", "--name", "Pi", "--device", "cpu", "--repeats", 1
        assert run(*line, "-o", "out", cwd=tmp_path).out.split()[0] == expected
    assert "seal: packed-2048, given mail" in (tmp_path / "out" / "report.md").read_text()


def test_without_pymcl_the_pairing_schemes_are_skipped_by_name(result, monkeypatch):
    monkeypatch.setitem(sys.modules, "pymcl", None)
    result.measurements, result.skipped = [], []
    for family in (baselines.keyword_study, baselines.attribute_study):
        family.study(Lab(Settings(flags={"pairs": "10", "repeats": "1"}), result))
    skipped = [one["what"] for one in result.skipped]
    assert skipped == ["ESE by ElGamal", "BCOP", GENTRY, *(one.name for one in SCHEMES)]
    assert {one.subject for one in result.measurements} == {"deterministic tags", "ESE by NTRU"}


def test_a_wrong_answer_stops_a_study(result, monkeypatch):
    monkeypatch.setattr(tags.TagIndex, "find", lambda *_: [])
    with pytest.raises(lw.Error, match="wrong answer"):
        baselines.study(Lab(Settings(flags={"pairs": "10", "repeats": "1"}), result))


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("search", 2, "no study 'search'"),
        ("--pairs 1e3", 2, "--pairs takes whole numbers"),
        ("--degrees 1000", 2, "powers of two"),
        ("--attributes 129", 2, "from 1 to 128"),
        ("--device tpu", 2, "not 'tpu'"),
        ("--mail absent", 1, "does not exist"),
        ("report", 2, "Missing argument"),
        ("--quick report a.json", 2, "no option but -o"),
        ("report absent.json", 1, "no such file"),
    ],
)
def test_mistakes_are_named_before_anything_is_measured(tmp_path, line, status, cause):
    err = run("bench", *line.split(), status=status, cwd=tmp_path).err
    assert (cause in err, "Measuring" in err, list(tmp_path.iterdir())) == (True, False, [])


def test_a_malformed_result_is_refused(folder):
    whole = (folder / "desk.json").read_bytes()
    good = json.loads(whole)

    def changed(**fields):
        return json.dumps(good | {"measurements": [good["measurements"][0] | fields]}).encode()

    for samples in ([], [0], [-1], ["1"], [float("nan")], 3):
        with pytest.raises(lw.FormatError, match="not a result"):
            Result.parse(changed(samples=samples), "x")
    for data in (b"", b"[]", b"{}", whole[:-9], changed(sweep={"n": "1"}), changed(subject=1)):
        with pytest.raises(lw.FormatError, match="not a result"):
            Result.parse(data, "x")
    with pytest.raises(lw.FormatError, match="newer release"):
        Result.parse(json.dumps(good | {"version": 2}).encode(), "x")
    assert (
        Result.parse(b"\xef\xbb\xbf" + changed(later="field"), "x").measurements[0].study == "peks"
    )
