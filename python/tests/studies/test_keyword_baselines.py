"""The baselines of keyword search."""

from importlib import import_module

import numpy as np
import pytest

from _latticework_bench.baselines.keywords import ese_ntru, tags
from baselines import baseline

WORDS = [b"urgent", b"", b"urgent\0", b"x" * 31, b"urgent"]


def test_tables_of_multiples_agree_with_the_library():
    curve, mcl = baseline("curve"), import_module("pymcl")
    for scalar in [*map(mcl.Fr, (0, 1, 255, 256, -1)), *(mcl.Fr.random() for _ in range(20))]:
        assert curve.times_g1(scalar) == mcl.g1 * scalar
        assert curve.times_g2(scalar) == mcl.g2 * scalar
        assert curve.fixed(curve.target(), scalar) == mcl.pairing(mcl.g1 * scalar, mcl.g2)


def test_bcop_matches_only_its_keyword_under_its_key():
    bcop, mcl = baseline("keywords.bcop"), import_module("pymcl")
    (secret, public), (other, _) = bcop.keygen(), bcop.keygen()
    first, second = (bcop.encrypt(public, b"urgent") for _ in range(2))
    assert (first.point != second.point, first.tag != second.tag) == (True, True)
    assert bcop.matches(bcop.trapdoor(secret, b"urgent"), first)
    assert not bcop.matches(bcop.trapdoor(secret, b"lunch"), first)
    assert not bcop.matches(bcop.trapdoor(other, b"urgent"), first)
    r = mcl.Fr.random()  # As the paper writes it.
    value = mcl.pairing(mcl.G1.hash(b"urgent"), (mcl.g2 * secret) * r)
    by_the_book = bcop.Ciphertext(mcl.g2 * r, baseline("curve").session_key(value))
    assert bcop.matches(bcop.trapdoor(secret, b"urgent"), by_the_book)


def test_gentry_matches_only_a_whole_trapdoor_of_its_keyword():
    gentry, curve = baseline("keywords.gentry"), baseline("curve")
    (secret, public), (other, _) = gentry.keygen(), gentry.keygen()
    rows = {word: gentry.encrypt(public, word) for word in (b"gas", b"oil", b"coal")}
    gas, oil = (gentry.trapdoor(secret, word) for word in (b"gas", b"oil"))

    def found(*trapdoor):
        return [x for x, row in rows.items() if gentry.matches(gentry.Trapdoor(*trapdoor), row)]

    assert (found(*gas), found(*oil), gentry.trapdoor(secret, b"gas")) == ([b"gas"], [b"oil"], gas)
    assert found(*gentry.trapdoor(other, b"gas")) == []
    assert found(gas.t, oil.point) == found(oil.t, gas.point) == []
    assert found(gas.t + oil.t, gas.point + oil.point) == []
    assert gentry.encrypt(public, b"gas").u != rows[b"gas"].u
    assert [len(curve.serialised(x)) for x in (public, rows[b"gas"], gas)] == [720, 656, 128]
    # The equation that defines a key in Gentry's scheme.
    mcl, word = import_module("pymcl"), curve.scalar_of(b"keyword", b"gas")
    left = mcl.pairing(public.point - mcl.g1 * word, gas.point)
    assert left == mcl.pairing(mcl.g1, public.q - mcl.g2 * gas.t)
    forged = gentry.Ciphertext(curve.G1(), curve.GT(), curve.session_key(curve.GT()))
    assert curve.session_key(mcl.pairing(forged.u, gas.point) * forged.v**gas.t) == forged.tag
    assert not gentry.matches(gas, forged)


@pytest.mark.parametrize(("name", "size"), [("ese_ntru", 2048), ("ese_elgamal", 80)])
def test_deterministic_encryption_shows_equal_keywords_and_refuses_changes(name, size):
    scheme = baseline(f"keywords.{name}")
    (secret, public), (other, elsewhere) = scheme.keygen(), scheme.keygen()
    made = scheme.encrypt(public, WORDS)
    assert (scheme.decrypt(secret, made), set(map(len, made))) == (WORDS, {size})
    assert (made[0] == made[4], len(set(made))) == (True, 4)
    assert not set(made) & set(scheme.encrypt(elsewhere, WORDS))
    assert scheme.decrypt(other, made) == [None] * 5
    changed = [bytearray(made[0]) for _ in range(80)]
    for i, data in enumerate(changed):
        data[i * size // 80] ^= 1 << i % 8
    assert scheme.decrypt(secret, list(map(bytes, changed))) == [None] * 80
    index = tags.TagIndex(tags.tag(b"", one) for one in made)
    assert index.find(tags.tag(b"", *scheme.encrypt(public, [b"urgent"]))).tolist() == [0, 4]
    with pytest.raises(ValueError, match="at most 31 bytes"):
        scheme.encrypt(public, [b"x" * 32])


def test_an_ntru_key_is_a_quotient_of_short_polynomials_with_uniform_trits():
    secret, public = ese_ntru.keygen()
    whole = np.append(np.convolve(secret.f.astype(int), public.k.astype(int)), 0)
    three_v = (whole[:1024] - whole[1024:] + 3) % 12289 - 3
    assert set(three_v) == set(secret.f - np.eye(1, 1024, dtype=int)[0]) == {-3, 0, 3}
    trits = ese_ntru.ternary(b"%d" % i for i in range(300)) + 1
    counts = np.bincount((3 * trits[:, ::2] + trits[:, 1::2]).ravel())
    assert ((counts - counts.mean()) ** 2 / counts.mean()).sum() < 32  # 8 degrees of freedom.
    assert len(counts) == 9


def test_tags_find_their_keyword_and_show_which_are_equal():
    words = [b"word%d" % (i % 700) for i in range(2000)]
    made = [tags.tag(b"key", word) for word in words]
    assert any(one.endswith(b"\0") for one in made)  # NumPy's strings drop such bytes.
    index = tags.TagIndex(made)
    for i in range(700):
        assert index.find(made[i]).tolist() == list(range(i, 2000, 700))
    assert len(index.find(tags.tag(b"other key", b"word1"))) == 0
    assert len(set(made)) == 700
