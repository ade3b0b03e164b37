"""What results call the baselines whose names carry a warning."""

GENTRY = "Gentry's IBE as PEKS, standing in for Zhang-Imai"
WZH = "WZH+ (a reconstruction, with no security)"
