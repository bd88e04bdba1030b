import numpy as np
import pytest
from scipy.stats import multivariate_normal

from timecsl.metrics import (
    GaussianMixture,
    Latent,
    UndefinedError,
    agreement_scores,
    d_aff_l2,
    delta_l2,
    weak_mcc_by_means,
)


def mixture(seed, components, width):
    rng = np.random.default_rng(seed)
    roots = 0.3 * rng.normal(size=(components, width, width))
    means = 3 * rng.normal(size=(components, width))
    return GaussianMixture.of(rng.dirichlet([9] * components), means, roots @ roots.mT + 0.3 * np.eye(width))


def sample(p, seed=0, rows=1000):
    rng = np.random.default_rng(seed)
    which = rng.choice(len(p.weights), rows, p=p.weights)
    noise = rng.normal(size=(rows, p.means.shape[1], 1))
    return p.means[which] + (np.linalg.cholesky(p.covariances)[which] @ noise)[..., 0]


def image(p, matrix):
    """p after z -> z @ matrix + 2, with its components in reverse order."""
    return GaussianMixture.of(
        p.weights[::-1], p.means[::-1] @ matrix + 2, matrix.T @ p.covariances[::-1] @ matrix
    )


def test_delta_equals_the_integral():
    p, q = mixture(0, 3, 2), mixture(1, 4, 2)
    grid = np.stack(np.meshgrid(*[np.linspace(-15, 15, 201)] * 2), axis=-1)
    a, b = (sum(w * multivariate_normal(m, c).pdf(grid) for w, m, c in zip(*g, strict=True)) for g in (p, q))
    assert delta_l2(p, q) == pytest.approx(
        np.linalg.norm(a - b) / np.sqrt(np.linalg.norm(a) * np.linalg.norm(b))
    )


def test_permuting_the_means_finds_an_affine_image():
    p = mixture(0, 7, 2)
    assert d_aff_l2(p, image(p, np.array([[2, 1], [-1, 0.3]]))) < 1e-6
    assert d_aff_l2(mixture(0, 4, 2), mixture(1, 4, 2)) > 0.2


def test_with_few_components_only_codes_give_a_map():
    p, matrix = mixture(0, 3, 6), np.random.default_rng(1).normal(size=(6, 6))
    q, codes = image(p, matrix), sample(p)
    assert d_aff_l2(p, q, codes, codes @ matrix + 2) < 1e-5
    with pytest.raises(UndefinedError, match="no invertible map"):
        d_aff_l2(p, q)


def test_many_components_are_matched_by_responsibility():
    p, matrix = mixture(0, 9, 3), np.diag([2.0, -1, 0.5])
    codes = sample(p)
    blurred = (codes + 0.2 * np.random.default_rng(1).normal(size=codes.shape)) @ matrix + 2
    assert d_aff_l2(p, image(p, matrix), codes, blurred) < 1e-6


def test_weak_mcc_by_means_covers_one_direction_fewer_than_components():
    p, matrix = mixture(0, 4, 6), np.random.default_rng(1).normal(size=(6, 6))
    codes = sample(p)
    assert weak_mcc_by_means(p, image(p, matrix), codes, codes @ matrix + 2) == pytest.approx((1, 3))
    assert weak_mcc_by_means(p, p, codes, sample(p, seed=1))[0] < 0.1


def agreement(matrix):
    p = mixture(0, 3, 6)
    codes = sample(p)
    moved = (codes @ matrix + 2).reshape(-1, 3, 2)
    return agreement_scores(Latent(codes.reshape(-1, 3, 2), p), Latent(moved, image(p, matrix))).values


def test_runs_that_differ_by_the_order_and_scale_of_slots_agree():
    scores = agreement(np.kron(np.diag([2, -1, 0.1])[[1, 2, 0]], np.eye(2)))
    assert scores == pytest.approx({name: 0 if "d_aff" in name else 1 for name in scores}, abs=1e-5)


def test_runs_that_differ_by_a_rotation_agree_only_weakly():
    scores = agreement(np.linalg.qr(np.random.default_rng(5).normal(size=(6, 6)))[0])
    assert [scores["seed_mcc_weak"], scores["seed_mcc_weak_gmm"], scores["d_aff_l2"]] == pytest.approx(
        [1, 1, 0], abs=1e-5
    )
    assert max(scores["seed_mcc_strong"], scores["seed_slot_mcc"]) < 0.95
    assert scores["d_aff_l2_slot"] > 0.2


def test_unrelated_and_collapsed_runs_do_not_agree():
    p = mixture(0, 3, 6)
    first = Latent(sample(p).reshape(-1, 3, 2), p)
    unrelated = agreement_scores(first, Latent(sample(p, seed=1).reshape(-1, 3, 2), p))
    assert max(value for name, value in unrelated.values.items() if "mcc" in name) < 0.1
    collapsed = agreement_scores(first, Latent(np.ones((1000, 3, 2)), p))
    assert (collapsed["seed_mcc_strong"], collapsed["seed_mcc_weak"], collapsed["seed_slot_mcc"]) == (0, 0, 0)
    assert (collapsed["seed_mcc_weak_gmm"], collapsed["d_aff_l2"]) == (None, None)
