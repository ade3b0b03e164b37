"""The batch layer's calls on lists, and what it says of arrays."""

import numpy as np
import pandas as pd
import pytest

import latticework as lw
from latticework import abe, hazmat, peks, ring
from latticework.experimental import lwe_peks
from peks_oracle import payload, ring_of

WORDS = ["gas", "oil", "gas", "tax", "gas"]


@pytest.mark.parametrize("params", ["ntru-1024", "packed-2048", "lwe-2048"])
def test_a_list_of_batches_is_searched_as_their_concatenation(params, device):
    scheme = lwe_peks if params == "lwe-2048" else peks
    secret = scheme.keygen(params)
    parts = [scheme.encrypt(secret.public, some) for some in (WORDS[:2], [], WORDS[2:])]
    gas, _ = trapdoors = scheme.trapdoor(secret, ["gas", "tax"])
    joined = type(parts[0]).from_bytes(scheme.concatenate(iter(parts)).to_bytes())
    assert joined[2:].to_bytes() == parts[2].to_bytes()
    expected = [[word == wanted for word in WORDS] for wanted in ("gas", "tax")]
    for given in (joined, parts, iter(parts)):
        assert scheme.match(trapdoors, given, device=device).tolist() == expected
    assert scheme.find(gas, [parts[2], parts[2], parts[0]]).tolist() == [0, 2, 3, 5, 6]
    assert (scheme.match(gas, []).shape, scheme.match(trapdoors, []).shape) == ((0,), (2, 0))


def test_mistakes_with_batches_are_named():
    secret, other = peks.keygen("paper-512"), peks.keygen("paper-512")
    batch, foreign = (peks.encrypt(key.public, WORDS) for key in (secret, other))
    gas = peks.trapdoor(secret, "gas")
    for call, cause in [
        (lambda: peks.concatenate([batch, foreign]), "batch 1 is for paper-512 key"),
        (lambda: peks.match(gas, [batch, foreign]), "batch 1 is for paper-512 key"),
        (lambda: peks.concatenate([]), "no batches to join"),
        (lambda: peks.concatenate([batch, "gas"]), "must be a .*Ciphertexts, not str"),
        (lambda: np.asarray(batch), "not an array of numbers"),
        (lambda: np.concatenate([batch, batch]), "not an array of numbers"),
        (lambda: np.array([batch, batch]), "not an array of numbers"),
        (lambda: hazmat.peks_polynomials(secret), "has no polynomials"),
    ]:
        with pytest.raises(lw.Error, match=cause):
            call()


@pytest.mark.parametrize("params", ["ntru-1024", "paper-1024"])
def test_polynomials_are_those_that_the_oracle_reads(params):
    secret, oracle = peks.keygen(params), ring_of(params)
    h, q = hazmat.peks_polynomials(secret.public)
    [expected] = oracle.coefficients(oracle.unpack(payload(secret.public.to_bytes()))) % oracle.q
    assert (h.tolist(), q) == (expected.tolist(), oracle.q)
    batch = peks.encrypt(secret.public, WORDS)
    rows = oracle.coefficients(oracle.unpack(batch._rows.sections[0])) % q
    assert np.array_equal(hazmat.peks_polynomials(batch[1:])[0], rows[1:])
    assert hazmat.peks_polynomials(batch[:0])[0].shape == (0, 1024)


def test_polynomials_of_two_primes_satisfy_the_keys_equation():
    secret = peks.keygen("packed-2048")
    h, q = hazmat.peks_polynomials(secret.public)
    f, g, *_ = np.frombuffer(payload(secret.to_bytes())[68:], "<i4").astype(np.int64).reshape(4, -1)
    assert (q, ring.convolve(f, h, q).tolist()) == (16760833 * 16736257, (g % q).tolist())
    t, _ = hazmat.peks_polynomials(peks.trapdoor(secret, "gas"))
    assert 0 < np.minimum(t, q - t).max() < q // 1000


def test_keys_and_ciphertexts_in_lists():
    master = abe.setup({"team": ["legal", "audit"], "senior": bool})
    table = pd.DataFrame({"team": ["legal", "audit"], "senior": [True, False]})
    keys = abe.issue(master, iter(table.to_dict("records")))
    assert [key.attributes for key in keys] == table.to_dict("records")
    same = abe.encrypt(master.public, "senior", [b"a", b"a"])
    own = abe.encrypt(master.public, "team = " + table["team"], (b"b", bytearray(b"c")))
    assert same[0][-1000:-17] != same[1][-1000:-17]
    assert abe.decrypt(keys, same + own) == [[b"a", b"a", b"b", None], [None, None, None, b"c"]]
    assert abe.issue(master, []) == abe.encrypt(master.public, "senior", []) == []
    for call, cause in [
        (lambda: abe.issue(master, table), "cannot be a table"),
        (lambda: abe.issue(master, [keys[0].attributes, {"team": "x"}]), "position 1: team has no"),
        (lambda: abe.encrypt(master.public, "senior", [b"", "x"]), "position 1: expected bytes"),
        (lambda: abe.encrypt(master.public, ["senior", "x"], [b""] * 2), "position 1: there is no"),
        (lambda: abe.encrypt(master.public, ["senior"], [b""] * 2), "1 policies for 2 items"),
        (lambda: abe.encrypt(master.public, ["senior"], b""), "policy must be a str, not list"),
    ]:
        with pytest.raises(lw.InputError, match=cause):
            call()
