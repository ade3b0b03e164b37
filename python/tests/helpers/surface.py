"""Everything that a program may rely on, as lines of text. Run it to print them."""

import builtins
import inspect
import re
from importlib import import_module
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import typer

import latticework as lw
from _latticework_bench import running
from latticework import _cli, _native
from latticework._formats.header import Kind
from latticework._http.protocol import ERRORS
from latticework._http.server.metrics import Metrics
from latticework._http.server.routes import Routes
from latticework._http.server.service import Service
from latticework._index.kinds import Scanner

_SPECIAL = "len", "getitem", "iter", "contains", "enter", "dlpack"


def _call(function):
    """Without types, which may widen."""
    parameters = inspect.signature(function).parameters.values()
    bare = [x.replace(annotation=x.empty) for x in parameters if x.name not in ("self", "cls")]
    return str(inspect.Signature([x for x in bare if not x.name.startswith("_")]))


def _is_made_inside(kind):
    return any(name.startswith("_") for name in list(inspect.signature(kind).parameters)[:1])


def _members(name, kind):
    bases = [base for base in kind.__mro__[1:] if base.__name__ in (*lw.__all__, *dir(builtins))]
    yield name
    yield from (f"{name} is a {base.__name__}" for base in bases if base not in Exception.__mro__)
    own = [base for base in kind.__mro__ if base.__module__.startswith("latticework")]
    if any("__init__" in vars(base) for base in own) and not _is_made_inside(kind):
        yield name + _call(kind)
    members = {x for base in own for x in (*vars(base), *inspect.get_annotations(base))}
    for member in sorted(members):
        if not member.startswith("_") or (member.strip("_") in _SPECIAL and member.endswith("__")):
            value = getattr(kind, member, None)
            yield f"{name}.{member}{_call(value) if callable(value) else ''}"


def modules():
    """The package, and every module in it whose name does not say that it is private."""
    folder = Path(lw.__file__).parent
    paths = [path.relative_to(folder).with_suffix("") for path in folder.rglob("*.py")]
    names = [".".join(path.parts).removesuffix(".__init__") for path in paths]
    public = sorted(name for name in names if "._" not in f".{name}")
    return [lw, *(import_module(f"latticework.{name}") for name in public)]


def _python():
    for module in modules():
        yield module.__name__
        for name in module.__all__:
            value, full = getattr(module, name), f"{module.__name__}.{name}"
            if inspect.isclass(value):
                yield from _members(full, value)
            else:
                yield full + (_call(value) if callable(value) else "")


def _commands(command, name):
    positions = count(1)
    for one in command.params:
        is_flag, is_option = getattr(one, "is_flag", False), one.param_type_name == "option"
        label = (
            " ".join(one.opts + one.secondary_opts) if is_option else f"argument {next(positions)}"
        )
        kind = "" if is_flag else " VALUE" + "..." * (one.multiple or one.nargs < 0)
        choices = f" of {' '.join(one.type.choices)}" if hasattr(one.type, "choices") else ""
        default = "" if is_flag or one.default is None else f" = {one.default}"
        yield f"{name} {label}{kind}{choices}{default}{' required' * one.required}"
    yield name
    for child_name, child in getattr(command, "commands", {}).items():
        yield from _commands(child, f"{name} {child_name}")


def _bodies(paths):
    def name(body):
        [(media, content)] = body.get("content", {"nothing": {}}).items()
        return content.get("schema", {}).get("$ref", "").rpartition("/")[2] or media

    for path, methods in paths.items():
        for method, route in methods.items():
            if "requestBody" in route:
                yield f"{method.upper()} {path} takes {name(route['requestBody'])}"
            for status, body in route["responses"].items():
                if status.startswith("2"):
                    yield f"{method.upper()} {path} gives {status} {name(body)}"


def _http():
    with TemporaryDirectory() as folder:
        metrics = Metrics()
        routes = Routes(Service(Path(folder), Scanner(), "cpu", 1, 1), metrics, 1)
    for rule in routes.rules:
        method, path, role = rule.route.value
        yield f"{method} {path} {'public' if rule.is_public else role or 'any'}"
        yield from (f"{method} {path}?{name}" for name in rule.query)
    description = routes.description()
    yield from _bodies(description["paths"])
    for name, schema in description["components"]["schemas"].items():
        yield from (f"JSON {name}.{field}" for field in schema.get("properties", ()))
    yield from (f"HTTP error {code} {entry.status}" for code, entry in ERRORS.items())
    yield from re.findall(r"(?m)^# (TYPE latticework_.*)", metrics.text(None).decode())
    for metric in vars(metrics).values():
        yield from (f"LABEL {metric._name} {name}" for name in getattr(metric, "_labelnames", ()))


def _environment():
    root = Path(__file__).resolve().parents[3]
    for path in (*root.glob("python/latticework/**/*.py"), *root.glob("host/devices/*.cpp")):
        yield from re.findall(r'"(LATTICEWORK_[A-Z_]+)"', path.read_text())


def _constants():
    yield from (f"$ latticework bench {study}" for study in running.ALL)
    yield from (f"SET {one.name} {one.id}" for one in _native.parameter_sets())
    yield from (f"MAGIC {kind.magic.decode()}" for kind in Kind)


def lines():
    commands = _commands(typer.main.get_command(_cli._build()), "$ latticework")
    return sorted({*_python(), *commands, *_http(), *_environment(), *_constants()})


if __name__ == "__main__":
    print(*lines(), sep="\n")
