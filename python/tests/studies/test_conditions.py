"""The conditions of a measurement: a busy machine, and the emulated network."""

import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from _latticework_bench import disturbance, network, relay, running
from _latticework_bench.lab import Lab, Settings, time_of
from _latticework_bench.results import Result
from latticework import _native


def test_a_busy_machine_disturbs_the_measurements_of_both_languages():
    core = Path(_native.__file__).with_name("latticework-bench")
    cpu = min(os.sched_getaffinity(0))
    pinned = ["taskset", "-c", str(cpu)]
    script = "from _latticework_bench.lab import *; import sys\n"
    script += "lab = Lab(Settings(), Result.parse(sys.stdin.buffer.read(), ''))\n"
    script += "lab.measure(('', '', ''), lambda: sum(range(3_000_000)), rounds=3)\n"
    script += "print(lab.result.measurements[-1].disturbed)"
    rivals = [subprocess.Popen([*pinned, "sh", "-c", "while :; do :; done"]) for _ in range(2)]
    try:
        line = "rhibe", "--quick", "--device", "cpu", "--repeats", "1"
        data = subprocess.check_output([*pinned, core, *line])
        said = subprocess.check_output([*pinned, sys.executable, "-c", script], input=data)
    finally:
        for rival in rivals:
            rival.kill()
            rival.wait()
    assert (Result.parse(data, "").measurements[0].disturbed, said) == (True, b"True\n")


@pytest.mark.parametrize(("others", "is_disturbed"), [(0, False), (1000, True)])
def test_waiting_is_no_disturbance_but_a_crowd_is(monkeypatch, others, is_disturbed):
    loads = f"0.1 0.1 0.1 {others + 1}/2000 77"
    read_text = Path.read_text
    monkeypatch.setattr(Path, "read_text", lambda x: loads if x.name == "loadavg" else read_text(x))
    witness = disturbance.Witness(threads=1)
    for _ in range(3):
        witness.time(lambda: time_of(lambda: time.sleep(0.01)))
    assert witness.is_disturbed == is_disturbed


def test_the_relay_is_never_faster_than_the_network_that_it_stands_for():
    first, small, large = relay.echoes([256, 256, 1 << 20])
    assert (first > 0.0504, small > 0.0252, large > 0.0252 + (8 << 20) / 75e6) == (True,) * 3


@pytest.fixture
def lab():
    settings = Settings(devices=["cpu"], flags={"pairs": "300", "repeats": "1"})
    return Lab(settings, running._run_core([], settings))


def test_the_network_study_has_every_part_on_both_kinds_of_connection(lab, monkeypatch):
    monkeypatch.setattr(network, "_control", lambda _: True)  # That depends on the machine's load.
    network.study(lab)
    found = {(x.subject.split()[1], x.operation): x for x in lab.result.measurements}
    parts = "trapdoor", "network", "disk", "test", "total", "upload"
    assert list(found) == [(kind, part) for kind in ("new", "kept") for part in parts]
    assert all(one.emulated for one in found.values())
    for part in ("network", "total", "upload"):  # TCP, TLS and the request take a round trip each.
        assert (found["new", part].best > 3 * 0.0252, found["kept", part].best > 0.0252) == (
            True,
            True,
        )


def test_a_relay_that_is_off_by_a_tenth_measures_nothing(lab, monkeypatch):
    monkeypatch.setattr(relay, "echoes", lambda _: [0.06, *[0.028, 0.2517] * 5])
    network.study(lab)
    assert lab.result.measurements == []
    assert lab.result.skipped[-1] == {
        "what": "network",
        "why": "the relay gave 28.0 ms and 75 Mbit/s",
    }
