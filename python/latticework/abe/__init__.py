"""Ciphertext-policy attribute-based encryption, in batches.

    master = abe.setup({"team": ["legal", "audit"], "contractor": bool})
    sealed = abe.encrypt(master.public, "team = legal and not contractor", b"the figures")
    key = abe.issue(master, {"team": "legal", "contractor": False})
    assert abe.decrypt(key, sealed) == b"the figures"

Only a key whose attributes satisfy the policy opens a ciphertext, however many others are pooled
with it. Policies are visible.
"""

from latticework.abe._attribute_schema import load_schema
from latticework.abe._authority_keys import (
    AttributeKey,
    MasterKey,
    PublicKey,
    advance,
    issue,
    setup,
)
from latticework.abe._capsule import Capsule
from latticework.abe._policy import Policy
from latticework.abe._policy_messages import decrypt, encrypt
from latticework.abe._session_keys import decapsulate, encapsulate

__all__ = [
    "AttributeKey",
    "Capsule",
    "MasterKey",
    "Policy",
    "PublicKey",
    "advance",
    "decapsulate",
    "decrypt",
    "encapsulate",
    "encrypt",
    "issue",
    "load_schema",
    "setup",
]
