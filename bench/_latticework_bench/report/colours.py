"""A colour for each scheme, which is its own in every plot. Grey is for what is not a scheme."""

import re

# Those that meet in a plot are far apart.
SCHEMES = {
    "ntru-1024": "#0072B2",
    "ntru-2048": "#56B4E9",
    "paper-512": "#B39DDB",
    "paper-1024": "#5E35B1",
    "packed-2048": "#00A5A8",
    "lwe-2048": "#7B9E00",
    "BCOP": "#D55E00",
    "Gentry's": "#CC79A7",
    "deterministic tags": "#009E73",
    "ESE by NTRU": "#B8860B",
    "ESE by ElGamal": "#8B1A4A",
    "abe-2048": "#1A237E",
    "Waters 2011": "#E69F00",
    "BSW07": "#E6194B",
    "FAME": "#3CB44B",
    "GPSW06": "#4F7CFF",
    "LSW10": "#F032E6",
    "KP-FAME": "#1B5E20",
    "LW11": "#8D5524",
    "RW15": "#22CCEE",
    "MKE08": "#911EB4",
    "BDABE": "#BCBD22",
    "rhibe-2048": "#005F60",
    "WZH+": "#FF8A80",
    "rank-128": "#800000",
    "rank-192": "#6A8D73",
    "rank-256": "#D4A373",
}
GREYS = "#000000", "#707070", "#A8A8A8", "#404040"


def scheme_of(subject: str) -> str | None:
    """Return the scheme that a subject starts with."""
    return next((x for x in SCHEMES if re.match(rf"{re.escape(x)}($|[, ])", subject)), None)
