"""Runs the measuring core, and then the studies that need Python."""

import dataclasses
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile

from _latticework_bench.lab import Lab, Settings
from _latticework_bench.results import Result
from latticework import _native
from latticework._base.errors import Error, InputError
from latticework._base.files import explained

_EXPERIMENTAL = "lwe-peks", "rhibe", "rank-abe"
CORE = "peks", "sizes", "pairs", "queries", "abe", "ntt", "threads", "ladder", "gpu", *_EXPERIMENTAL
# Each has a module here. The last six are slow, or need more than the package.
_MODULES = {
    "baselines": "baselines.study",
    "growth": "growth",
    "mailbox": "mailbox",
    "indexes": "indexes",
    "server": "server",
    "network": "network",
    "corpus": "corpus",
    "tfhe-ntt": "peer",
    "kernels": "kernels",
}
USUAL = *CORE, "baselines", "growth", "mailbox"
ALL = *CORE, *_MODULES


class WrongOptions(InputError):
    """A study or a flag's value is not known."""


def _commit(built: str) -> str:
    """In a checkout the Python may be newer than the build."""
    root = Path(__file__).resolve().parents[2]
    if not (root / ".git").exists() or not (root / "bench" / "core").exists():
        return built
    try:
        line = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
        commit = subprocess.check_output(line, cwd=root, text=True).strip()
    except (OSError, subprocess.CalledProcessError):
        return built
    return commit if commit == built else f"{commit}, built at {built}"


def _run_core(studies: Sequence[str], settings: Settings) -> Result:
    program = Path(_native.__file__).with_name("latticework-bench")
    line = [str(program), *(studies or ["none"]), *["--quick"] * settings.quick]
    for name, value in [*(("device", one) for one in settings.devices), *settings.flags.items()]:
        line += f"--{name}", value  # As `--name=`, an empty value would take the next word.
    problem = ""
    with (
        explained("run", program),
        TemporaryFile() as out,
        subprocess.Popen(line, stdout=out, stderr=subprocess.PIPE, text=True) as core,
    ):
        try:
            for said in core.stderr or ():
                if said.startswith("error: "):
                    problem = said.removeprefix("error: ").strip()
                else:
                    sys.stderr.write(said)
        except BaseException:
            core.kill()
            raise
        if status := core.wait():
            kind = WrongOptions if status == 2 else Error
            raise kind(problem or f"{program.name} ended with status {status}")
        out.seek(0)
        return Result.parse(out.read(), program.name)


def _new_path(folder: Path, result: Result) -> Path:
    name = re.sub(r"[^a-z0-9]+", "-", result.machine["name"].lower()).strip("-")[:40] or "result"
    path, number = folder / f"{name}.json", 1
    while os.path.lexists(path):
        path = folder / f"{name}-{(number := number + 1)}.json"
    return path


def run(studies: Sequence[str], settings: Settings, folder: Path) -> Path:
    """Measure, and return the new file. It is saved after each study, so a failure loses little."""
    for name in studies:
        if name not in (*ALL, "all"):
            raise WrongOptions(f"there is no study {name!r}", hint=f"there are: {' '.join(ALL)}")
    chosen = ALL if "all" in studies else studies or USUAL
    if settings.mail is not None and not os.path.lexists(settings.mail):
        raise InputError(f"--mail names {settings.mail}, which does not exist")
    result = _run_core([], settings)
    with explained("create", folder):
        folder.mkdir(parents=True, exist_ok=True)
    result.commit = _commit(result.commit)
    result.save(path := _new_path(folder, result))
    found = dataclasses.replace(settings, devices=settings.devices or [*result.machine["devices"]])
    has_gpu = any(name.startswith("cuda") for name in found.devices)
    for name in filter(chosen.__contains__, CORE):
        if name == "gpu" and not has_gpu and name not in studies:  # Asked for by name, it fails.
            Lab(settings, result).skip(name, "no GPU is in use")
            result.save(path, replace=True)
            continue
        part = _run_core([name], found)
        result.skipped += part.skipped
        result.measurements += part.measurements
        result.save(path, replace=True)
    for name, module in _MODULES.items():
        if name in chosen:
            print(f"Measuring {name}", file=sys.stderr)
            import_module(f"_latticework_bench.{module}").study(Lab(settings, result))
            result.save(path, replace=True)
    return path
