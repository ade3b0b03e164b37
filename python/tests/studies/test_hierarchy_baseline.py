"""WZH+ at toy size."""

import math

import numpy as np
import pytest

from _latticework_bench.baselines.hierarchy import toy_lattices as lattices
from _latticework_bench.baselines.hierarchy import wzh
from _latticework_bench.baselines.hierarchy.toy_lattices import M, N, Q

TAU = math.sqrt(2 * math.pi)


def right_bits(key, holder, period):
    bits = [0, 1] * 100
    sealed = (wzh.encrypt(holder.public, holder.identity, period, bit) for bit in bits)
    return sum(wzh.decrypt(key, one) == bit for one, bit in zip(sealed, bits, strict=True))


def test_only_those_who_stay_decrypt():
    root = wzh.setup()
    legal, sales = wzh.derive(root, "legal", 6), wzh.derive(root, "sales", 7)
    desk = wzh.derive(legal, "desk", 0)
    first, second = wzh.key_update(root, 1, []), wzh.key_update(root, 2, [7])
    old, kept = wzh.period_key(sales, first), wzh.period_key(legal, second)
    below = wzh.period_key(desk, wzh.key_update(legal, 2, [1], second))
    assert (right_bits(old, sales, 1), right_bits(kept, legal, 2), right_bits(below, desk, 2)) == (
        200,
    ) * 3
    assert [len(wzh.encrypt(x.public, x.identity, 2, 0).parts) for x in (legal, desk)] == [
        3 * M,
        5 * M,
    ]
    with pytest.raises(PermissionError, match="revoked"):
        wzh.period_key(sales, second)
    with pytest.raises(PermissionError, match="revoked"):
        wzh.key_update(sales, 2, [], second)

    # The update has the sibling's leaf, which stands in for the revoked child's own.
    wrong_node = wzh.period_key(
        sales, second._replace(nodes={max(sales.nodes): second.nodes[max(legal.nodes)]})
    )
    for key, holder in (
        (wrong_node, sales),
        (wrong_node._replace(pairs=kept.pairs), sales),
        (kept._replace(own=wzh.period_key(legal, first).own), legal),
    ):
        assert 55 < right_bits(key, holder, 2) < 145  # Six deviations.


@pytest.mark.parametrize(("centre", "sigma"), [(0.5, 0.8), (-3.3, 1.2), (1e9 + 0.25, 4)])
def test_the_sampler_of_integers_has_the_gaussian_weights(centre, sigma):
    drawn = lattices.gaussian(np.random.default_rng(1), np.full(200_000, centre), sigma * TAU)
    values = np.arange(-60, 60) + round(centre)
    weights = np.exp(-(((values - centre) / sigma) ** 2) / 2)
    expected = len(drawn) * weights / weights.sum()
    counts, is_common = np.bincount(drawn - values[0], minlength=120), expected > 5
    assert (abs(counts - expected)[is_common] < 4.5 * np.sqrt(expected[is_common])).all()


def test_preimages_are_right_and_do_not_show_the_trapdoor():
    random = np.random.default_rng(2)
    trapdoor, targets = lattices.generate(random), random.integers(Q, size=(N, 400))
    assert not lattices.product(trapdoor.matrix, trapdoor.vectors).any()
    x = trapdoor.preimages(random, targets, M**1.5)
    assert np.array_equal(lattices.product(trapdoor.matrix, x), targets)
    along = (np.linalg.qr(trapdoor.vectors)[0].T @ x).std(axis=1) * TAU / M**1.5
    assert (abs(along - 1) < 0.2).all()
    assert abs(along.mean() - 1) < 0.01


def test_a_solution_equals_whole_number_arithmetic():
    random = np.random.default_rng(3)
    matrix, targets = random.integers(Q, size=(2, 30, 30))
    matrix[0, :9], matrix[1], targets[0] = 0, Q - 1, Q - 1
    assert np.array_equal(lattices.product(matrix, lattices.solve(matrix, targets)), targets)
