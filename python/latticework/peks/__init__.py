"""Public-key encryption with keyword search (NTRU-PEKS), in batches.

    secret = peks.keygen()
    ciphertexts = peks.encrypt(secret.public, ["urgent", "lunch", "urgent"])
    peks.match(peks.trapdoor(secret, "urgent"), ciphertexts)  # array([True, False, True])

Keywords are taken exactly as given: bytes, or str as UTF-8. `latticework.keywords` applies the
archive's rule to a text. Batch calls take `device` ("auto", "cpu", "cuda", "cuda:N" or "reference")
and `threads` (by default, all cores), release the GIL, and stop on Ctrl-C.
"""

from latticework.peks._ciphertexts import Ciphertexts, encrypt
from latticework.peks._keyword_scheme import KeywordScheme
from latticework.peks._ntru_keys import PublicKey, SecretKey, Trapdoor, keygen

_SCHEME = KeywordScheme(SecretKey, Trapdoor, Ciphertexts)
trapdoor, find, match = _SCHEME.trapdoor, _SCHEME.find, _SCHEME.match
concatenate = _SCHEME.concatenate

__all__ = [
    "Ciphertexts",
    "PublicKey",
    "SecretKey",
    "Trapdoor",
    "concatenate",
    "encrypt",
    "find",
    "keygen",
    "match",
    "trapdoor",
]
