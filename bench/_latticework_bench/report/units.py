"""Figures as text, to three digits."""

_SCALES = {
    "s": ((3600, "h"), (600, "min"), (1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")),
    "cycles": ((1e6, "million cycles"),),
    "B": ((1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1, "B")),
}
_NOUNS = {"read": "reads", "copy": "copies", "parsing": "parsings", "local": "local queries"}
_NOUNS |= {"mail": "times the mail", "start": "starts", "keyword": "times one keyword"}


def number(value: float) -> str:
    """Return three digits, or all of a whole part that has more."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def quantity(value: float, unit: str) -> str:
    """Return seconds, bytes, cycles or a count."""
    if unit not in _SCALES:
        return number(value)
    least, name = next((x for x in _SCALES[unit] if value >= x[0] * 0.9995), _SCALES[unit][-1])
    return f"{number(value / (60 if name == 'min' else least))} {name}"


def ratio(value: float, yardstick: str) -> str:
    """Return a multiple of a yardstick."""
    if yardstick == "T":
        return f"{number(value)} T" if value >= 1 else f"T/{number(1 / value)}"
    if yardstick in _NOUNS:
        return f"{number(value)} {_NOUNS[yardstick]}"
    if value == 1:
        return f"as good as {yardstick}"
    if value < 1:
        return f"{number(1 / value)} times better than {yardstick}"
    return f"{number(value)} times worse than {yardstick}"


def compared(ours: float, theirs: float, unit: str) -> str:
    """Return in words how one time or size compares with another."""
    if unit == "s":
        word = "as fast" if ours <= theirs else "as slow"
    else:
        word = "as small" if ours < theirs else "as large"
    times = float(f"{max(ours / theirs, theirs / ours):.3g}")
    if times >= 1e6:
        return f"{number(times / 1e6)} million times {word}"
    return "about the same" if times < 1.05 else f"{number(times)} times {word}"
