"""The schemes, with how each is used and what its keys and capsules must weigh.

It imports none of them, since they need pymcl.
"""

from enum import Enum, auto
from typing import NamedTuple

AUTHORITIES = 5


class Family(Enum):
    """Which of key and capsule has the policy, and who issues keys."""

    CIPHERTEXT_POLICY = auto()
    KEY_POLICY = auto()
    SEVERAL_AUTHORITIES = auto()


class Scheme(NamedTuple):
    """A size is so many bytes, and so many more for each attribute of one clause."""

    name: str
    module: str
    family: Family
    key_bytes: tuple[int, int]
    capsule_bytes: tuple[int, int]
    is_negated: bool = False  # Whether every second leaf of its policy is `not`.

    def sizes(self, attributes: int) -> tuple[int, int]:
        """Return the bytes of a key and of a capsule."""
        absent = attributes // 2 * self.is_negated
        key = self.key_bytes[0] + self.key_bytes[1] * attributes + 96 * absent
        return key, self.capsule_bytes[0] + self.capsule_bytes[1] * (attributes - absent)


SCHEMES = (
    Scheme("Waters 2011", "waters", Family.CIPHERTEXT_POLICY, (144, 48), (96, 144)),
    Scheme("BSW07", "bsw", Family.CIPHERTEXT_POLICY, (96, 144), (48, 144)),
    Scheme("FAME", "fame", Family.CIPHERTEXT_POLICY, (432, 144), (288, 144)),
    Scheme("GPSW06", "gpsw", Family.KEY_POLICY, (0, 144), (96, 48)),
    Scheme("LSW10", "lsw", Family.KEY_POLICY, (0, 144), (96, 144)),
    Scheme("LSW10 with half negated", "lsw", Family.KEY_POLICY, (0, 144), (96, 144), True),
    Scheme("KP-FAME", "kp_fame", Family.KEY_POLICY, (288, 144), (288, 144)),
    Scheme("LW11", "lw11", Family.SEVERAL_AUTHORITIES, (0, 48), (0, 768)),
    Scheme("RW15", "rw15", Family.SEVERAL_AUTHORITIES, (0, 144), (0, 816)),
    Scheme("MKE08", "mke", Family.SEVERAL_AUTHORITIES, (96, 48), (720, 0)),
    Scheme("BDABE", "bdabe", Family.SEVERAL_AUTHORITIES, (144, 144), (864, 0)),
)
