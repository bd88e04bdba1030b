import numpy as np
import pytest

from timecsl.metrics import consistency_scores, contrast_scores

CODES = np.random.default_rng(0).normal(size=(400, 3, 2))


def test_contrast_is_zero_when_each_output_reads_one_slot():
    jacobian = np.random.default_rng(1).normal(size=(4, 6, 6)) * np.kron(np.eye(3), np.ones((2, 2)))
    assert contrast_scores(jacobian, 2).values == {"contrast": 0, "contrast_norm": 0}


def test_contrast_of_a_known_jacobian():
    jacobian = np.array([[[3, 4, 0, 2], [1, 0, 0, 0]]])  # slot norms (5, 2) and (1, 0)
    assert contrast_scores(jacobian, 2).values == pytest.approx({"contrast": 10, "contrast_norm": 10 / 15})
    assert contrast_scores(jacobian[..., [2, 0, 3, 1]], [1, 0, 1, 0])["contrast"] == pytest.approx(10)
    assert contrast_scores(np.ones((2, 5, 6)), 2)["contrast_norm"] == pytest.approx(1)


def test_scaling_the_latents_fools_only_the_plain_contrast():
    jacobian, scale = np.random.default_rng(2).normal(size=(4, 6, 6)), np.array([10, 10, 20, 20, 90, 90])
    before, after = contrast_scores(jacobian, 2), contrast_scores(jacobian / scale, 2, latent_std=scale)
    assert after["contrast"] < before["contrast"] / 100
    assert after["contrast_norm"] == pytest.approx(before["contrast_norm"])


def test_a_zero_jacobian_has_no_normalised_contrast():
    assert contrast_scores(np.zeros((2, 5, 6)), 2).values == {"contrast": 0, "contrast_norm": None}


def test_consistency_is_zero_for_an_exact_inverse_and_one_for_noise():
    assert consistency_scores(CODES, lambda z: z).values == {"consistency": 0, "consistency_norm": 0}
    noise = np.random.default_rng(3).normal(size=CODES.shape)
    assert consistency_scores(CODES, lambda z: noise)["consistency_norm"] == pytest.approx(1, abs=0.06)


def test_consistency_catches_a_model_that_knows_only_seen_combinations():
    tied = CODES[:, :1].repeat(3, axis=1)

    def round_trip(z):
        return z[:, :1].repeat(3, axis=1)

    np.testing.assert_array_equal(round_trip(tied), tied)
    assert consistency_scores(tied, round_trip)["consistency_norm"] > 0.4
