"""Attribute-based encryption by pairings, to compare with `abe`. `catalogue` lists the schemes.

Each is a KEM on BLS12-381, where g generates G1, h generates G2, E = e(g, h), and H hashes to G1.
`decapsulate` returns None if the attributes do not satisfy the policy.
"""
