"""A policy that has been checked and expanded."""

from itertools import accumulate

from latticework._base.arguments import expect
from latticework._base.errors import InputError, KeyMismatch, LimitExceeded, PolicyError
from latticework.abe import _capsule
from latticework.abe._attribute_schema import Assignment, normal
from latticework.abe._authority_keys import PublicKey
from latticework.abe._clauses import expand
from latticework.abe._language import parse

_PART_BYTES = 12_288


class Policy:
    """A rule for who may open a capsule. Make one to see its cost, or to expand it only once.

    Attributes:
        public: The authority's public key. If that has an epoch, every clause requires it.
        text: The policy as it was written.
        clauses: How many alternatives it expands to. Each is encrypted separately.
        nbytes: The size of a capsule under it.

    Raises:
        PolicyError: It is malformed, names what the schema lacks, or allows nobody.
        LimitExceeded: It has over 64 clauses, or its capsule over 256 MiB.
    """

    public: PublicKey
    text: str
    clauses: int
    nbytes: int

    def __init__(self, public: PublicKey, text: str) -> None:
        self.public = expect(public, PublicKey, "the authority's key")
        self.text = normal(expect(text, str, "the policy")).strip()
        sizes = public._schema.sizes
        self._masks = expand(parse(self.text, public._schema), sizes)
        if not self._masks:
            raise PolicyError(
                "nobody can satisfy the policy", hint="a key has one value for each attribute"
            )
        self.clauses = len(self._masks)
        epoch_at, term = sum(sizes) * public.is_revocable, 0
        if public.is_revocable:
            if public.epoch is None:
                raise InputError(
                    "this public key of a revocable authority has no epoch, so it cannot seal",
                    hint="use the authority's current ORG.pub, or `public.at_epoch(n)`",
                )
            term = 1 << epoch_at + public.epoch
        masks, step = [x | term for x in self._masks], (sum(public._schema.all_sizes) + 7) // 8
        self._list = b"".join(mask.to_bytes(step, "little") for mask in masks)
        body_bytes = sum((4 + 5 * mask.bit_count()) * _PART_BYTES + 256 for mask in masks)
        self._head = _capsule.head(public._header, self.text, self._list, body_bytes, epoch_at)
        self._plain_clauses = b"".join(
            mask.to_bytes((sum(sizes) + 7) // 8, "little") for mask in self._masks
        )
        self.nbytes = len(self._head) + body_bytes
        if self.nbytes > _capsule.MAX_BYTES:
            raise LimitExceeded(
                f"a capsule under this policy would take {self.nbytes / 2**20:,.0f} MiB; "
                "the limit is 256",
                hint="each clause costs 61 kB for each value that it allows, of every attribute",
            )

    def allows(self, attributes: Assignment) -> bool:
        """Tell whether a key with these attributes would open its capsules, in their epoch."""
        schema = self.public._schema
        choices = schema.choices(attributes)
        starts = accumulate(schema.sizes, initial=0)
        user = sum(1 << start + choice for start, choice in zip(starts, choices, strict=False))
        return any(not user & ~mask for mask in self._masks)

    def __reduce__(self) -> tuple[type["Policy"], tuple[PublicKey, str]]:
        return Policy, (self.public, self.text)

    def __repr__(self) -> str:
        return f"<Policy {self.text!r}, {self.clauses} clause(s), {self.nbytes:,} bytes>"


def policy_for(public: PublicKey, policy: str | Policy) -> Policy:
    """Return a policy or its text as a Policy, or raise KeyMismatch if it is another key's."""
    if not isinstance(policy, Policy):
        return Policy(public, policy)
    if getattr(public, "key_id", None) != policy.public.key_id:
        raise KeyMismatch(f"the policy is for authority {policy.public.key_id[:8]}, not {public!r}")
    if public.epoch not in (None, policy.public.epoch):
        raise KeyMismatch(
            f"the policy was made in epoch {policy.public.epoch}, not in {public.epoch}",
            hint="make the Policy again from the current public key",
        )
    return policy
