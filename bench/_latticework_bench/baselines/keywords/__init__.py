"""Keyword search by pairings, and deterministic search, to compare with NTRU-PEKS."""
