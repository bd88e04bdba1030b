from functools import cache

import numpy as np
import pytest

from timecsl.metrics import Sources, slot_scores, swapped_mixtures
from timecsl.metrics.slots import DCI

ROWS, APPLIANCES, WIDTH, STEPS = 1200, 3, 2, 12
RANKING = ("slot_mcc_gap", "slot_sis", "slot_rmig", "slot_dci", "slot_tds")
SHAPES = np.random.default_rng(0).uniform(size=(APPLIANCES, WIDTH, STEPS))
TRUTH = np.random.default_rng(1).gamma(2, size=(ROWS, APPLIANCES, WIDTH))
TRUTH *= np.random.default_rng(2).random((ROWS, APPLIANCES, 1)) < 0.7
CURVES = np.einsum("nkw,kwt->nkt", TRUTH, SHAPES)
ROTATION = np.kron(np.eye(APPLIANCES) - 2 / APPLIANCES, np.eye(WIDTH))  # every slot gets every appliance


def noise(z):
    return np.random.default_rng(int(z.sum() + z[:9].sum() * 1e6)).normal(size=z.shape)


ENCODERS = {
    "perfect": lambda z: z,
    "permuted and scaled": lambda z: z[:, [2, 0, 1]] * np.array([1e-3, -40, 7])[:, None] + 0.5,
    "rotated": lambda z: (z.reshape(len(z), -1) @ ROTATION).reshape(z.shape),
    "copied": lambda z: z.reshape(len(z), 1, -1).repeat(APPLIANCES, axis=1),
    "collapsed": np.ones_like,
    "noise": noise,
}


def score(encode, curves=CURVES, **options):
    scored = TRUTH[ROWS // 2 :]
    rolled = np.roll(scored, len(scored) // 2, axis=0)
    swapped = [encode(np.where(own[:, None], rolled, scored)) for own in np.eye(APPLIANCES, dtype=bool)]
    return slot_scores(encode(TRUTH), curves, swapped, **options)


@cache
def scores_of(code):
    return score(ENCODERS[code]).values


def test_a_perfect_code_scores_high():
    scores = dict(scores_of("perfect"))
    assert scores.pop("tds_leak") == 0
    assert min(scores.values()) > 0.9, scores


def test_permuting_and_scaling_slots_changes_nothing():
    for name, value in scores_of("perfect").items():
        from_trees = name in DCI  # their bins move a little when a sign flips
        assert scores_of("permuted and scaled")[name] == pytest.approx(
            value, abs=5e-3 if from_trees else 1e-6
        )


@pytest.mark.parametrize("code", ["rotated", "copied", "collapsed", "noise"])
def test_the_ranking_scores_catch_a_bad_code(code):
    assert {name: scores_of(code)[name] for name in RANKING if scores_of(code)[name] > 0.25} == {}


def test_weak_scores_accept_what_ranking_scores_reject():
    assert scores_of("rotated")["slot_mcc_weak"] == pytest.approx(1)
    assert scores_of("copied")["slot_mcc_strong"] == pytest.approx(1)
    assert scores_of("copied")["slot_r2"] == pytest.approx(1)
    assert scores_of("collapsed")["tds_leak"] == 0
    assert scores_of("rotated")["tds_leak"] > 0.3


@pytest.mark.parametrize("code", ["collapsed", "noise"])
def test_an_uninformative_code_scores_low_on_information(code):
    for name in ("slot_mcc_weak", "slot_mcc_strong", "slot_r2", "slot_dci_i", "slot_dci_d", "slot_dci_c"):
        assert scores_of(code)[name] < 0.1, name
    assert scores_of(code)["explicitness"] < scores_of("perfect")["explicitness"] - 0.05


def test_dci_follows_the_few_large_values_of_heavy_tailed_appliances():
    power = np.random.default_rng(4).lognormal(sigma=1.5, size=(ROWS // 2, APPLIANCES, 1))
    power = np.concatenate([power, power[::-1]])  # trees cannot reach beyond the values that they saw
    assert slot_scores(power, power * SHAPES[:, 0], metrics="slot_dci")["slot_dci"] > 0.95


def test_the_probe_reads_a_nonlinear_slot_that_cca_misses():
    scores = score(lambda z: np.exp(-z), metrics=["slot_r2", "slot_mcc_strong"])
    assert scores["slot_r2"] > 0.85 > scores["slot_mcc_strong"] ** 2


def test_a_flat_code_is_grouped_by_content_and_not_by_position():
    order = [3, 0, 4, 1, 5, 2]
    scores = score(lambda z: z.reshape(len(z), -1)[:, order], metrics=["slot_sis", "slot_tds"])
    assert scores.values == pytest.approx({"slot_sis": 1, "slot_tds": 1}, abs=0.01)
    assert scores.arrays["slot_of_dimension"].tolist() == [i // WIDTH for i in order]


def test_an_appliance_without_a_slot_counts_zero():
    scores = score(lambda z: z[:, :2], metrics="slot_mcc_strong")
    assert scores["slot_mcc_strong"] == pytest.approx(2 / 3)
    assert scores.arrays["matching"].tolist() == [0, 1, -1]


def test_the_rest_is_left_out_of_the_means_but_a_leak_into_it_counts():
    sources = Sources.from_curves(CURVES, has_rest=True)
    rest_is_lost = score(lambda z: z * np.array([1, 1, 0])[:, None], sources)
    assert min(rest_is_lost[name] for name in RANKING) > 0.9
    rest_holds_the_first = score(lambda z: z[:, [0, 1, 0]], sources, metrics="slot_sis")
    assert rest_holds_the_first["slot_sis"] == pytest.approx(0.5, abs=0.01)


def test_an_appliance_that_is_constant_in_one_half_is_dropped_and_named():
    curves = CURVES.copy()
    curves[ROWS // 2 :, 1] = 0
    sources = Sources.from_curves(curves, names=["a", "b", "c"])
    scores = score(ENCODERS["perfect"], sources, metrics=["slot_mcc_strong", "slot_tds"])
    assert scores.settings["dropped_appliances"] == ["b"]
    assert scores.values == pytest.approx({"slot_mcc_strong": 1, "slot_tds": 1})


def test_the_matching_is_fitted_on_the_first_half_alone():
    codes = np.concatenate([TRUTH[: ROWS // 2], TRUTH[ROWS // 2 :, [1, 2, 0]]])
    assert max(slot_scores(codes, CURVES, metrics=["slot_mcc_strong", "slot_r2"]).values.values()) < 0.1


def test_tds_without_swapped_codes_is_undefined():
    scores = slot_scores(TRUTH, CURVES, metrics="slot_tds")
    assert scores.values == {"slot_tds": None}
    assert "codes_swapped" in scores.reasons["slot_tds"]


def test_swapped_mixtures_replace_one_appliance():
    scored = CURVES[ROWS // 2 :].copy()
    scored[:, 1] = np.roll(scored[:, 1], ROWS // 4, axis=0)
    np.testing.assert_allclose(swapped_mixtures(CURVES)[1], scored.sum(axis=1), atol=1e-12)
