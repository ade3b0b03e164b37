"""Every system that the five papers measure: their figures, and where ours are. None is ours."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from _latticework_bench.baselines.names import GENTRY, WZH
from _latticework_bench.report.points import Place

PAIRS = 200_000  # In the PEKS paper's largest search.


class Figure(NamedTuple):
    """`what` is the paper's own label. There is no value where the paper has only a plot."""

    system: str
    machine: str
    what: str
    value: float | None
    unit: str
    ours: Place | None  # None for a scheme that has been broken.


class Paper(NamedTuple):
    """`text` says where its figures are from, and how far they compare with ours."""

    name: str
    text: str
    figures: tuple[Figure, ...]


_LAPTOP, _SERVER, _A53 = "Core i7-6700HQ", "Xeon E5-2676", "Cortex-A53"
_XEON, _PI, _PI_ZERO = "Xeon E5-2660 v4", "Raspberry Pi 4", "Raspberry Pi Zero"
_KILOBIT = 1024 / 8
NTRU, PALISADE = 'NTRU-PEKS "192-bit"', "PALISADE (lattices)"


def _times(
    system: str, machine: str, ours: tuple[str, str], attributes: int = 0, **ms: float | None
) -> Iterator[Figure]:
    """Each keyword is an operation of that study and subject."""
    sweep, at = (
        ({"attributes": attributes}, f", {attributes} attributes") if attributes else ({}, "")
    )
    for operation, value in ms.items():
        place = Place(ours[0], operation, ours[1], sweep)
        yield Figure(system, machine, operation + at, value and value / 1e3, "s", place)


def _peks(
    system: str, subject: str, ms: tuple[float, ...], kilobits: tuple[float, ...] = ()
) -> Iterator[Figure]:
    is_lwe = subject == "lwe-2048"
    machines = (
        ["simulated"] * 3
        if is_lwe or subject == GENTRY
        else [_LAPTOP, _LAPTOP, f"{_SERVER}, by inference"]
    )
    for operation, machine, value in zip(
        ("encrypt", "trapdoor", "test"), machines, ms, strict=True
    ):
        yield from _times(
            system, machine, ("lwe-peks" if is_lwe else "peks", subject), 0, **{operation: value}
        )
    parts = "public key", "secret key", "a " * is_lwe + "ciphertext", "a " * is_lwe + "trapdoor"
    for part, value in zip(parts, kilobits, strict=False):
        place = Place("lwe-peks" if is_lwe else "sizes", part, subject)
        yield Figure(
            system, "", f"size of the {part.removeprefix('a ')}", value * _KILOBIT, "B", place
        )


def _searches(system: str, subject: str, seconds: float) -> Figure:
    place = Place("pairs", "search", subject, {"pairs": PAIRS})
    return Figure(system, _SERVER, f"search {PAIRS:,} pairs", seconds, "s", place)


def _over_a_network(what: str, machine: str, seconds: float, part: str) -> Figure:
    sweep = {"pairs": PAIRS} if part == "total" else {}
    return Figure(
        NTRU, machine, what, seconds, "s", Place("network", part, "a new connection", sweep)
    )


PEKS = Paper(
    "keyword search",
    'The figures are from Behnia, Ozmen and Yavuz, "Lattice-Based Public Key Searchable Encryption '
    'from Experimental Perspectives": Tables 1 and 2, with Kb read as 1,024 bits, and sections '
    "3.4, 4.3 and 4.4. Table 2 names no machine for Test. But 200,000 tests of 3.40 ms are most "
    "of the server's 11.71 minutes, so it must be the server. Our pairings use BLS12-381, which "
    "lies between the paper's two levels of security. ZI is the scheme of Zhang and Imai.",
    (
        *_peks('NTRU-PEKS "80-bit"', "paper-512", (1.97, 9.71, 1.05)),
        *_peks(NTRU, "paper-1024", (4.44, 31.59, 3.40), (27.2, 32, 52, 27)),
        *_times(NTRU, _A53, ("peks", "paper-1024"), encrypt=22.58),
        _searches(NTRU, "ntru-1024", 11.71 * 60),
        _over_a_network("the same, over a network", _SERVER, 11.71 * 60, "total"),
        _over_a_network("send a trapdoor", _LAPTOP, 0.092, "network"),
        _over_a_network("send a ciphertext", _LAPTOP, 0.094, "upload"),
        *_peks('LWE-PEKS "80-bit"', "lwe-2048", (2115.12, 814.9, 643)),
        *_peks(
            'LWE-PEKS "192-bit"',
            "lwe-2048",
            (3727, 1509.19, 1214),
            (57_216, 14_647_390, 186_867, 112),
        ),
        *_peks("BCOP 80-bit", "BCOP", (6.78, 1.26, 4.55)),
        *_peks("BCOP 192-bit", "BCOP", (66.31, 4.13, 60.75), (0.38, 0.19, 0.57, 0.38)),
        _searches("BCOP 192-bit", "BCOP", 3.34 * 3600),
        *_peks("ZI 80-bit", GENTRY, (48.87, 4.12, 12.93)),
        *_peks("ZI 192-bit", GENTRY, (301.14, 10.61, 166.12), (0.76, 0.19, 0.89, 0.57)),
        *_times("ESE by NTRU", _LAPTOP, ("ese", "ESE by NTRU"), encrypt=0.011, decrypt=0.013),
        *_times("ESE by ElGamal", _LAPTOP, ("ese", "ESE by ElGamal"), encrypt=2.595, decrypt=0.782),
    ),
)

_LATTICES, _WATERS, _OPEN_ABE = ("abe", "abe-2048"), ("abe", "Waters 2011"), "OpenABE (Waters 2011)"
CP_ABE = Paper(
    "CP-ABE by lattices and by pairings",
    "These are round figures from the text of Gasparini, Onofri, Palmucci and Pedicini, "
    '"Cross-primitive comparison in CP-ABE".',
    (
        *_times(PALISADE, _XEON, _LATTICES, 32, setup=None, keygen=799, encrypt=270, decrypt=None),
        *_times(PALISADE, _PI, _LATTICES, 32, keygen=1850),
        *_times(_OPEN_ABE, _XEON, _WATERS, 32, setup=None, keygen=85, encrypt=270, decrypt=None),
        *_times(_OPEN_ABE, _PI, _WATERS, 32, keygen=239),
    ),
)
# How many times as fast as OpenABE its PALISADE decrypts.
DECRYPTION_GAINS = {_XEON: (57, 73), _PI: (44, 52)}


def _survey(subject: str, study: str, **libraries: Mapping[str, float | None]) -> Iterator[Figure]:
    for library, ms in libraries.items():
        yield from _times(f"{subject} in {library}", _PI, (study, subject), 20, **ms)


SURVEY = Paper(
    "the survey of ABE libraries",
    "These are the figures in the text of a survey of the libraries OpenABE, Charm, Rabe and GoFE. "
    "Ours are of the same schemes, with this project's code and curve, and not of those libraries. "
    "With several authorities there are five. The survey prints OpenABE's 243 ms as seconds. Its "
    "LSW10 has no negation, and so is in effect GPSW06.",
    (
        *_survey(
            "Waters 2011", "abe", OpenABE={"keygen": 83, "encrypt": 250}, Charm={"encrypt": 513.42}
        ),
        *_survey("BSW07", "abe", Charm={"keygen": 327}, Rabe={"decrypt": 1340}),
        *_survey(
            "FAME",
            "abe",
            Charm={"decrypt": 160},
            Rabe={"keygen": 709.88, "encrypt": 878.26, "decrypt": 130},
            GoFE={"keygen": 3360, "encrypt": 40_000, "decrypt": 800},
        ),
        *_survey("GPSW06", "kp-abe", OpenABE={"keygen": 243, "encrypt": 84}),
        *_times("GPSW06 in OpenABE", _PI, ("kp-abe", "GPSW06"), 10, decrypt=136),
        *_survey("GPSW06", "kp-abe", GoFE={"encrypt": None}),
        *_survey("LSW10", "kp-abe", Charm={"keygen": 572, "encrypt": 104}, Rabe={"keygen": 334}),
        *_survey("KP-FAME", "kp-abe", Rabe={"keygen": 12_000, "decrypt": 150}),
        *_survey(
            "LW11",
            "authorities",
            Charm={"authorities": 246.84},
            Rabe={"keygen": 127, "encrypt": 1300},
            GoFE={"encrypt": 5000},
        ),
        *_survey("RW15", "authorities", Charm={"authorities": 30}),
        *_times("RW15 in Charm", _PI_ZERO, ("authorities", "RW15"), 20, keygen=3530),
        *_survey("MKE08", "authorities", Rabe={"encrypt": 131, "decrypt": 105}),
        *_survey("BDABE", "authorities", Rabe={"keygen": 85.25}),
        Figure("YCT14 in Rabe", _PI, "keygen, 20 attributes", 0.012, "s", None),
        *(Figure(f"{x} in Charm", "", "", None, "", None) for x in ("YCT14", "YJ14", "DAC-MACS")),
    ),
)

# Table 4 names an update by its issuer, and ours by the children whom it serves.
_TABLE_4 = (
    ("Setup", 5, "setup", "the root"),
    ("Derive d = 1", 317, "derive", "depth 1"),
    ("Derive d = 2", 619, "derive", "depth 2"),
    ("KeyUp KGC", 110, "key update", "depth 1"),
    ("KeyUp d = 1", 404, "key update", "depth 2"),
    ("DKGen d = 2", 311, "period key", "depth 2"),
    ("Encrypt", 15e-3, "encrypt", "depth 2"),
    ("Decrypt", 0.65e-3, "decrypt", "depth 2"),
)
_TABLE_2 = (
    ("PP", "public key", {105: 5.4e11, 299: 3.3e12}),
    ("MK and SK", "secret key", {105: 2.5e12, 299: 2.0e13}),
    ("KU", "an update", {105: 2.0e6, 299: 5.6e6}),
    ("DK", "a period key", {105: 2.0e6, 299: 5.6e6}),
    ("CT", "ciphertext", {105: 3.3e8, 299: 1.0e9}),
)
HIBE = Paper(
    "revocable HIBE",
    'The figures are from Tables 2 and 4 of Carmona, Lesaignoux and Loiseau, "On the '
    'implementation of a lattice-based revocable hierarchical IBE", under its own labels. KGC is '
    "the root. It gives Encrypt and Decrypt no depth. "
    "Our WZH+ has the same toy parameters, but Klein's sampler in "
    "doubles replaces the paper's Hermite normal forms and 4,096-bit floats, and NumPy may use "
    "several threads for it. rhibe-2048 is another "
    "construction, with 133 bits of security. Its sizes are those at depth 2.",
    (
        *(
            Figure(
                "WZH+, under 20 bits",
                "Xeon Platinum 8168",
                what,
                seconds,
                "s",
                Place("rhibe", op, f"{x}, {at}"),
            )
            for x in (WZH, "rhibe-2048")
            for what, seconds, op, at in _TABLE_4
        ),
        *(
            Figure(
                f"WZH+, {bits} bits",
                "",
                f"size of {what}",
                sizes[bits],
                "B",
                Place("growth", part, "rhibe-2048", {"depth": 2}),
            )
            for bits in (105, 299)
            for what, part, sizes in _TABLE_2
        ),
    ),
)


def _rank(level: int, n: int, m: int, d: int, **millions: tuple[float, ...]) -> Iterator[Figure]:
    system, subject = f"Level {level}", f"rank-{level}"
    for kind, values in millions.items():
        for operation, value in zip(("keygen", "encrypt", "decrypt"), values, strict=True):
            place = Place(
                "rank-abe", operation, subject + ", portable" * ((level, kind) == (128, "standard"))
            )
            yield Figure(
                system, "Ryzen 7 8845HS", f"{operation}, {kind}", value * 1e6, "cycles", place
            )
    for equation, part, bits in (
        (10, "secret key", (d + 2 * n) * m),
        (11, "public key", n * m),
        (12, "ciphertext", n * m + 4096),
    ):
        what = f"size of the {part}, equation {equation}"
        yield Figure(system, "", what, bits / 8, "B", Place("growth", f"a {part}", subject))


RANK = Paper(
    "rank-metric encryption",
    'The figures are from Tables III and IV of Marty and others, "Co-design architecture for '
    'accelerating cryptographic algorithms". A million cycles take a quarter of a millisecond at 4 '
    "GHz. Equation 12 is taken with an empty message and our filter of 4,096 bits. Our secret key "
    "is a seed.",
    (
        *_rank(128, 189, 83, 8, standard=(182.2, 16.2, 194.9), AVX=(8.1, 7.8, 12.8)),
        *_rank(192, 193, 97, 8, standard=(212.7, 18.1, 227.7), AVX=(7.3, 8.1, 12.3)),
        *_rank(256, 211, 97, 9, standard=(254.4, 19.5, 269.0), AVX=(7.9, 7.7, 13.8)),
    ),
)

PAPERS = PEKS, CP_ABE, SURVEY, HIBE, RANK
