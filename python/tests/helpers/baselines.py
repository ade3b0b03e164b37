"""The schemes that `bench` compares against. They must be right, or the comparison is worthless."""

from importlib import import_module

import pytest


def baseline(name):
    pytest.importorskip("pymcl", reason="the baselines on a curve need pymcl")
    return import_module(f"_latticework_bench.baselines.{name}")
