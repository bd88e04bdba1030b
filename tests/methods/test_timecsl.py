import numpy as np
import pandas as pd
import pytest
import torch

from planted_households import draw, simulated
from support import plan, train_pack
from timecsl.data.batch import Batch
from timecsl.data.power.remix import draw_curves
from timecsl.errors import ConfigError
from timecsl.trained.saved import load_model
from timecsl_methods.timecsl import TimeCSL
from timecsl_methods.timecsl_config import TERMS
from timecsl_methods.timecsl_losses import match_partners
from timecsl_methods.timecsl_networks import CurvesFirst, Pass, SlotsFirst
from timecsl_methods.timecsl_paper import TimeCSLPaper


class SlotsFirstTimeCSL(TimeCSL):
    @classmethod
    def defaults(cls, size, supervision):
        return super().defaults(size, supervision) | {"method.order": "slots-first"}


OFF_BY_DEFAULT = ("consistency", "output", "sparsity", "invariance", "alignment")
METHODS = [TimeCSL, SlotsFirstTimeCSL, TimeCSLPaper]


def build(method, supervision="pairs", data=None, **settings):
    preset = method.defaults("tiny", supervision).items()
    tiny = {key.removeprefix("method."): value for key, value in preset if key.startswith("method.")}
    torch.manual_seed(0)
    return method(method.Config(**tiny | settings), (data or simulated()).info, supervision)


def batch_for(model, data=None):
    return draw(data or simulated(), 16, supervision=model.supervision, **vars(model.needs()))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("decoder", "affine"), [("relu", True), ("leaky_relu", True), ("gelu", False), ("attention", False)]
)
def test_only_the_relu_decoders_are_locally_affine(method, decoder, affine):
    model = build(method, decoder=decoder, decoder_depth=2).double()
    outputs = []
    last = getattr(model, "network", model).decoder.out
    last.register_forward_hook(lambda _, __, output: outputs.append(output))  # before it is float32
    z, direction = torch.randn(2, 20, 5, 4).double()
    for step in (-1e-4, 0, 1e-4):
        model.decode(z + step * direction)
    bend = (outputs[0] - 2 * outputs[1] + outputs[2]).abs().amax((1, 2)).median()
    assert bend < 1e-14 if affine else bend > 1e-12


@pytest.mark.parametrize("method", METHODS)
def test_a_curve_depends_on_its_own_slot_alone(method):
    model, z = build(method), torch.rand(3, 5, 4)
    moved = z.clone()
    moved[:, 2] += 1
    assert (model.decode(z) != model.decode(moved)).any(-1).tolist() == [
        [False, False, True, False, False]
    ] * 3


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("window", "rest", "slots"), [(24, False, 4), (64, True, 8), (96, False, 6), (256, True, 5)]
)
def test_any_window_and_any_number_of_slots(method, window, rest, slots):
    data = simulated(window, rest)
    for supervision in method.supervisions:
        model = build(method, supervision, data, slots=slots, covariance="kronecker")
        batch = batch_for(model, data)
        found = model.loss(batch)
        assert found.keys() == model.weights().keys()
        assert all(term.isfinite() and term >= 0 for term in found.values())
    assert model.decode(model.encode(batch.x)).shape == (16, slots, window)
    assert model.prior().covariances.shape == (2, 4 * slots, 4 * slots)


def test_too_few_slots_are_refused():
    with pytest.raises(ConfigError, match="unmetered rest need 5"):
        build(TimeCSL, slots=4)


@pytest.mark.parametrize("method", METHODS)
def test_each_term_has_a_switch_and_a_gradient(method):
    for supervision in method.supervisions:
        everything = {name: 0.1 for name in OFF_BY_DEFAULT if name in method.Config.model_fields}
        model = build(method, supervision, **everything)
        model.progress.fill_(0.5)
        batch = batch_for(model)
        for name, term in model.loss(batch).items():
            gradients = torch.autograd.grad(
                term, list(model.parameters()), retain_graph=True, allow_unused=True
            )
            assert any(g is not None and g.any() for g in gradients), name
            if name != "likelihood":
                without = build(method, supervision, **everything | {name: 0})
                assert without.loss(batch).keys() == model.weights().keys() - {name}


def curve_terms(model, curves, batch):
    """The terms on curves, if both stages gave these."""
    z = torch.zeros(len(curves), 5, 4)
    slot_curves = None if isinstance(model.network, CurvesFirst) else curves
    model.network.forward = lambda x, members: Pass(z, z, z, slot_curves, curves[:, :4], None)
    return {name: term.item() for name, term in model.loss(batch).items()}


@pytest.mark.parametrize("supervision", ["sources", "pairs"])
@pytest.mark.parametrize(
    ("method", "errors"), [(TimeCSL, ["refined_error"]), (SlotsFirstTimeCSL, ["slot_error", "refined_error"])]
)
def test_the_true_curves_are_the_optimum(method, errors, supervision):
    first, second = torch.tensor(draw_curves(simulated(), "train", 128)).chunk(2)
    shared = (torch.rand(64, 5, generator=torch.Generator().manual_seed(0)) < 0.5).float()
    second = torch.lerp(second, first, shared[..., None])
    x, partner = first.sum(1, keepdim=True), second.sum(1, keepdim=True)
    if supervision == "pairs":
        truth, batch = torch.cat([first, second]), Batch(x, x, partner, partner, shared)
    else:
        truth, batch = first, Batch(x, x, curves=first[:, :4], known=torch.ones(64, 4))
    model = build(method, supervision)
    best, permuted = (curve_terms(model, curves, batch) for curves in (truth, truth[:, [1, 0, 2, 3, 4]]))
    for name in errors:
        assert best[name] < 1e-6 and permuted[name] > 0.01
    if supervision == "pairs":
        assert best["negative"] < 1e-6 < curve_terms(model, -truth, batch)["negative"]


def test_the_true_curves_are_silent_when_labelled_off_and_add_up():
    first, second = torch.tensor(draw_curves(simulated(), "train", 128)).chunk(2)
    labels, partner_labels = ((curves[:, :4].amax(-1) > 0).float() for curves in (first, second))
    x, partner, known = first.sum(1, keepdim=True), second.sum(1, keepdim=True), torch.ones(64, 4)
    batch = Batch(x, x, partner, partner, None, None, known, labels, partner_labels, known)
    model, truth = build(TimeCSL, "activity", match=False), torch.cat([first, first + second])
    best, permuted = (curve_terms(model, curves, batch) for curves in (truth, truth.roll(1, 1)))
    for name in ("silence", "additivity"):
        assert best[name] == 0 < permuted[name]


def test_matched_partners_rank_alike_and_keep_their_labels():
    batch = batch_for(build(TimeCSL, "activity"))
    matched = match_partners(batch)
    assert (matched.partner.mean((1, 2))[matched.x.mean((1, 2)).argsort()].diff() >= 0).all()
    came_from = (matched.partner == batch.partner[:, 0]).all(-1).float().argmax(1)
    assert torch.equal(matched.partner_labels, batch.partner_labels[came_from])


def test_refined_curves_and_the_rest_add_up_to_the_meter():
    model = build(TimeCSL)
    x = batch_for(model).x
    torch.testing.assert_close(model.separate(x).sum(1, keepdim=True), x)
    torch.testing.assert_close(model.slot_curves(x), model.decode(model.encode(x)))
    plain = build(TimeCSL, refiner=False)
    assert model.has_slot_curves and not plain.has_slot_curves
    torch.testing.assert_close(plain.separate(x), plain.decode(plain.encode(x)))


@pytest.mark.parametrize(
    ("method", "supervision"), [(TimeCSL, "sources"), (TimeCSL, "pairs"), (TimeCSLPaper, "pairs")]
)
def test_the_loss_is_one_graph(method, supervision):
    model = build(method, supervision, covariance="kronecker").eval()
    batch = batch_for(model)
    traced = torch.compile(model.loss, fullgraph=True, backend="eager")
    torch.testing.assert_close(traced(batch), model.loss(batch))


def test_pairs_recover_planted_sources(tmp_path):
    keys = {
        "supervision": "pairs",
        "data.appliances": ["heater", "kettle"],
        "data.simulated_houses": 1,
        "data.window": 32,
        "method.widths": [16, 24],
        "train.steps": 300,
        "train.lr": 0.01,
        "train.batch_size": 16,
    }
    (run,), materials = plan(tmp_path, keys)
    train_pack([run], materials)
    test = materials.data.splits["test"]
    found = load_model(run.folder).separate_series(test.aggregate_kw, test.steps)
    assert (np.abs(found - test.sources_kw).mean(1) < 0.4 * test.sources_kw.mean(1)).all()


@pytest.mark.parametrize(
    ("supervision", "settings", "network"),
    [
        ("sources", {}, CurvesFirst),
        ("pairs", {}, CurvesFirst),
        ("pairs", {"order": "slots-first"}, SlotsFirst),
        ("pairs", {"refiner": False}, SlotsFirst),
        ("sources", {"slots": 7}, SlotsFirst),
        ("none", {}, SlotsFirst),
    ],
)
def test_curves_come_first_wherever_they_can(supervision, settings, network):
    assert type(build(TimeCSL, supervision, **settings).network) is network


def test_curves_cannot_come_first_without_supervision():
    with pytest.raises(ConfigError, match="order=curves-first needs"):
        build(TimeCSL, "none", order="curves-first")


def test_slots_of_unmetered_homes_hold_their_appliances_and_swap_alone(tmp_path):
    data = simulated()
    frame = pd.DataFrame(
        {"aggregate": 1000 * data.splits["train"].aggregate_kw}
        | dict(zip(("dishwasher", "dryer"), 1000 * data.splits["train"].sources_kw[[1, 3]], strict=True)),
        index=pd.date_range("2024-01-01", periods=len(data.splits["train"].steps), freq="min", name="time"),
    )
    keys = {
        "data.path": frame,
        "data.window": 64,
        "size": "small",
        "train.steps": 250,
        "train.batch_size": 16,
    }
    (run,), materials = plan(tmp_path, keys)
    train_pack([run], materials)
    model, test = load_model(run.folder), materials.data.splits["test"]
    rows = test.starts(64, 64)[:, None] + np.arange(64)
    x, truth = test.aggregate_kw[rows], test.sources_kw[:, rows].transpose(1, 0, 2)
    held = model.decode(model.encode(x))
    assert (np.abs(held[:, :2] - truth).mean((0, 2)) < 0.5 * truth.mean((0, 2))).all()
    swapped = model.swap(x, x[::-1].copy(), ["dryer"])
    dryer = model.info.sources.index("dryer")
    np.testing.assert_allclose(swapped[:, dryer], held[::-1, dryer], atol=1e-4)
    np.testing.assert_array_equal(np.delete(swapped, dryer, 1), np.delete(held, dryer, 1))


@pytest.mark.parametrize("supervision", TimeCSL.supervisions)
def test_a_weight_is_idle_exactly_where_its_term_is_absent(supervision):
    model = build(TimeCSL, supervision, **dict.fromkeys(TERMS, 0.1))
    assert set(TERMS) - model.idle_keys() == model.loss(batch_for(model)).keys()


@pytest.mark.parametrize("window", [8, 64])
def test_averaging_over_shifts_keeps_every_step_in_its_place(window):
    model = build(TimeCSL, data=simulated(window)).eval()
    shares = torch.tensor([0.1, 0.2, 0.3, 0.15, 0.25])[:, None]
    model.network.separate = lambda x: shares * x
    x = torch.rand(3, 1, window)
    torch.testing.assert_close(model.encode(x), model.network.code(shares * x)[0])


def test_the_smallest_slot_has_a_finite_loss():
    model = build(TimeCSL, slot_size=2)
    assert all(term.isfinite() for term in model.loss(batch_for(model)).values())
    with pytest.raises(ConfigError, match="leaves no time axis"):
        build(TimeCSL, slot_size=1)


def test_a_weight_for_misses_must_name_an_appliance():
    with pytest.raises(ConfigError, match=r"method.missed: no appliance 'washr'.*washer"):
        build(TimeCSL, "sources", missed={"washr": 2})
