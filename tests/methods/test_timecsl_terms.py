"""Each loss term is zero on a hand-built optimum and positive off it; the priors match scipy."""

import numpy as np
import pytest
import torch
from scipy.special import logsumexp
from scipy.stats import matrix_normal, multivariate_normal

from timecsl.training.muon import Muon
from timecsl_methods.layers import terms
from timecsl_methods.layers.curve_slots import UNIT_KW, CurveCode, hats
from timecsl_methods.layers.power_features import PowerFeatures
from timecsl_methods.layers.priors import MixturePrior
from timecsl_methods.layers.slots import LinearSummary
from timecsl_methods.layers.time_first import TimeFirstUnit
from timecsl_methods.layers.units import LeanUnit

SLOTS, SIZE = 3, 4


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def random_prior(covariance, components=3):
    prior = MixturePrior(components, SLOTS, SIZE, covariance).double().requires_grad_(False)
    for parameter in prior.parameters():
        parameter.normal_(0, 0.3)
    return prior


def component_log_joints(prior, z):
    """(J, N), by scipy."""
    parts = zip(*(part.numpy() for part in prior.mixture()), strict=True)
    return np.array([np.log(w) + multivariate_normal(m, c).logpdf(z.flatten(1)) for w, m, c in parts])


@pytest.mark.parametrize("covariance", ["diagonal", "kronecker"])
def test_the_exported_mixture_has_the_priors_density(covariance):
    prior, z = random_prior(covariance), torch.randn(5, SLOTS, SIZE).double()
    np.testing.assert_allclose(prior.log_density(z), logsumexp(component_log_joints(prior, z), axis=0))


def test_the_kronecker_density_is_a_matrix_normal():
    prior, z = random_prior("kronecker", components=1), torch.randn(5, SLOTS, SIZE).double()
    factors = (raw[0].tril(-1) + raw[0].diag().exp().diag() for raw in (prior.across, prior.within))
    rows, columns = (np.linalg.inv(factor @ factor.T) for factor in factors)
    np.testing.assert_allclose(prior.log_density(z), matrix_normal(prior.means[0], rows, columns).logpdf(z))


@pytest.mark.parametrize("covariance", ["diagonal", "kronecker"])
def test_kl_equals_a_monte_carlo_estimate(covariance):
    prior = random_prior(covariance)
    mean, log_variance = 0.5 * torch.randn(2, 1, SLOTS, SIZE).double()
    posterior = torch.distributions.Normal(mean[0], (log_variance[0] / 2).exp())
    z = posterior.sample((100_000,))
    log_q, log_joints = posterior.log_prob(z).sum((1, 2)).mean().item(), component_log_joints(prior, z)
    chances = torch.tensor(log_joints.mean(1)).softmax(0).numpy()
    estimate = log_q + chances @ (np.log(chances) - log_joints.mean(1))
    assert prior.kl(mean, log_variance).item() == pytest.approx(estimate, rel=0.01)
    assert estimate > log_q - logsumexp(log_joints, axis=0).mean()  # it bounds the KL from the mixture


@pytest.mark.parametrize("covariance", ["diagonal", "kronecker"])
def test_kl_is_zero_when_the_posterior_is_the_prior(covariance):
    prior = MixturePrior(1, SLOTS, SIZE, covariance)
    assert prior.kl(prior.means, torch.zeros(1, SLOTS, SIZE)).item() == pytest.approx(0, abs=1e-5)
    assert prior.kl(prior.means + 1, torch.zeros(1, SLOTS, SIZE)).item() == pytest.approx(SLOTS * SIZE / 2)


def test_alignment_counts_only_the_directions_of_shared_slots():
    z, shared = torch.randn(6, SLOTS, SIZE), torch.tensor([1.0, 1, 0]).expand(6, -1)
    assert terms.alignment(z, z * torch.tensor([[2], [1], [-1]]), shared) == pytest.approx(0, abs=1e-6)
    assert terms.alignment(z, z * torch.tensor([[-1], [1], [1]]), shared) == pytest.approx(2)


def test_sparsity_allows_eta():
    assert terms.sparsity(torch.full((2, SLOTS, SIZE), -0.01), 0.01) == pytest.approx(0, abs=1e-8)
    assert terms.sparsity(torch.full((2, SLOTS, SIZE), -0.5), 0.01) == pytest.approx(0.49)


def test_invariance_wants_orthogonal_slots():
    assert terms.invariance(3 * torch.eye(SLOTS, SIZE)[None]) == 0
    assert terms.invariance(torch.ones(1, SLOTS, SIZE)) == pytest.approx(SLOTS * (SLOTS - 1))


def test_composition_takes_whole_slots_and_stops_the_partners_gradient():
    z, partner = (torch.full((200, SLOTS, SIZE), value, requires_grad=True) for value in (1.0, 0.0))
    composed = terms.compose(z, partner)
    composed.sum().backward()
    assert not composed.std(-1).any() and composed.mean().item() == pytest.approx(0.5, abs=0.06)
    assert partner.grad is None and torch.equal(z.grad, composed.detach())


def test_consistency_is_zero_when_the_encoder_inverts_the_decoder():
    def decode(z):  # slot k fills its own stretch of the window
        return (torch.eye(SLOTS)[:, :, None] * z[:, :, None]).flatten(2)

    z = torch.randn(6, SLOTS, SIZE)
    assert terms.consistency(z, lambda x: x.view_as(z), decode) == 0
    assert terms.consistency(z, lambda x: x.view_as(z) + 1, decode) == pytest.approx((SLOTS * SIZE) ** 0.5)


def test_source_errors_leave_an_unmetered_appliance_to_the_rest():
    truth, known = torch.rand(6, 3, 10), torch.tensor([1.0, 0]).expand(6, -1)
    seen = (truth.sum(1, keepdim=True), truth[:, :2] * known[..., None], known)
    assert terms.source_residuals(truth[:, [0, 2, 1]], *seen).abs().max() < 1e-6
    assert terms.source_residuals(truth[:, [1, 0, 2]], *seen).abs().mean() > 0.1


def test_contrast_is_zero_when_each_window_holds_one_appliance_that_the_other_lacks():
    curves = torch.rand(6, 2, 10)
    seen = (curves[:, :1] - curves[:, 1:], torch.tensor([1.0, -1]).expand(6, -1))
    assert not terms.contrast_residuals(curves, *seen).any()
    assert terms.contrast_residuals(curves.flip(1), *seen).abs().mean() > 0.1


def test_on_off_skips_unmetered_appliances():
    on, logits = torch.ones(4, 2, 10), torch.tensor([[50.0], [-50]]).expand(4, -1, 10)
    assert terms.on_off(logits, on, torch.tensor([1.0, 0])) == pytest.approx(0, abs=1e-6)
    assert terms.on_off(logits, on, torch.ones(2)) == pytest.approx(50)


def test_the_summary_error_is_the_mean_over_prefixes():
    summary, z = LinearSummary(SLOTS, SIZE, 10), 50 * torch.randn(6, SLOTS, SIZE + 2)
    prefixes = (z[:, :, :SIZE, None] * summary.UNIT_KW * summary.basis).cumsum(2)
    curves = torch.randn(6, SLOTS, 10)
    torch.testing.assert_close(summary(z, curves), (prefixes - curves[:, :, None]).square().mean((2, 3)))
    z[:, :, 1:] = 0
    assert summary(z, prefixes[:, :, 0]).abs().max() < 1e-6


@pytest.mark.parametrize("shape", [(8, 24), (24, 8)])
def test_muon_steps_along_the_orthogonalised_gradient(shape):
    weight = torch.nn.Parameter(torch.zeros(shape))
    weight.grad = torch.randn(shape)
    optimiser = Muon([weight], lr=1.0, weight_decay=0.0)
    optimiser.param_groups[0]["lr"] = torch.tensor(0.1)
    optimiser.step()
    left, _, right = torch.linalg.svd(weight.grad, full_matrices=False)
    assert torch.cosine_similarity(-weight.flatten(), (left @ right).flatten(), dim=0) > 0.97
    assert weight.square().mean().sqrt().item() == pytest.approx(0.02, rel=0.2)


@pytest.mark.parametrize(("length", "count"), [(256, 64), (24, 12), (50, 7), (8, 12)])
def test_local_means_weigh_every_step_alike(length, count):
    torch.testing.assert_close(hats(length, count).sum(0), torch.ones(length))


def test_a_curve_code_keeps_a_pulses_energy_and_place_whatever_its_axes():
    code = CurveCode(length=64, slots=1, slot_size=20, summary_size=4).requires_grad_(False)
    code.axes.normal_()
    pulses = torch.eye(64)[8:56, None]
    blurred = code.blurred(code(pulses)[0])[:, 0]
    torch.testing.assert_close(blurred.sum(1), torch.ones(48), atol=1e-3, rtol=0)
    torch.testing.assert_close(blurred @ torch.arange(64.0), torch.arange(8.0, 56), atol=0.05, rtol=0)


def test_a_curve_codes_axes_turn_to_the_principal_components_in_order():
    code = CurveCode(length=8, slots=1, slot_size=10, summary_size=2)
    planted = torch.linalg.qr(torch.randn(8, 8))[0]
    curves = (torch.randn(2000, 8) * torch.tensor([3, 2, 1, *[0.1] * 5]) @ planted.T)[:, None] * UNIT_KW
    optimiser = torch.optim.Adam([code.axes], 0.02)
    for _ in range(300):
        optimiser.zero_grad()
        code.summary_error(curves).mean().backward()
        optimiser.step()
    assert ((code.axes[0] @ planted[:, :2]).diagonal().abs() > 0.98).all()


def test_a_pairs_difference_shows_when_the_redrawn_appliance_is_on():
    curves = torch.zeros(2, 3, 8)  # a window and its partner: two appliances and the rest
    curves[0, 0, 2:4], curves[1, 0, 5], curves[:, 1, :3], curves[:, 2] = 2.0, 2.0, 1.0, 0.3
    clean, logits, on_kw = curves.sum(1, keepdim=True), 40 * (curves[:, :2] > 0) - 20.0, torch.tensor(0.01)

    def entropy(logits, shared):
        return terms.on_off_from_differences(logits, clean, torch.tensor([shared]).float(), on_kw)

    assert entropy(logits, [0, 1, 1]) < 1e-5
    assert entropy(logits.roll(1, -1), [0, 1, 1]) > 1
    assert entropy(logits.flip(1), [0, 1, 1]) > 1
    assert entropy(-logits, [0, 1, 0]) == 0  # the rest differs too, so nothing is shown


def test_an_edge_lights_the_level_of_its_height_though_it_falls_inside_a_step():
    features = PowerFeatures(pulse_steps=(7,), levels=8)  # 0.4 kW apart
    x = torch.tensor([[[0.3, 0.3, 0.3, 1.0, 2.3, 2.3, 2.3, 2.3]]])
    found = torch.cat(features(features.signals(x)[0]))
    assert found.shape == (features.count, 8)
    torch.testing.assert_close(found[6:14, 3], 2 * torch.eye(8)[4], atol=1e-5, rtol=0)


@pytest.mark.parametrize(("patches", "dilation"), [(9, 1), (9, 4), (2, 4)])
def test_the_time_first_unit_has_the_plain_ones_values_and_gradients(patches, dilation):
    plain, quick = (unit(6, dilation, patches).double() for unit in (LeanUnit, TimeFirstUnit))
    quick.load_state_dict(plain.state_dict())
    tokens = torch.randn(3, patches, 6).double().requires_grad_()
    outputs = plain(tokens), quick(tokens.transpose(0, 1).contiguous()).transpose(0, 1)
    torch.testing.assert_close(*outputs)
    gradients = (
        torch.autograd.grad(output.square().sum(), [tokens, *unit.parameters()])
        for output, unit in zip(outputs, (plain, quick), strict=True)
    )
    torch.testing.assert_close(*gradients)


def test_only_shortfalls_of_the_named_curves_weigh_more():
    residuals = torch.tensor([[[-1.0, 1.0], [-1.0, 1.0], [-1.0, 1.0]]])
    weighted = terms.misses_weighted(residuals, torch.tensor([[3.0], [1.0]]))
    assert weighted.tolist() == [[[-3, 1], [-1, 1], [-1, 1]]]


def test_a_window_is_on_if_any_of_its_steps_is():
    logits, known = torch.full((1, 3, 8), -20.0), torch.tensor([[1.0, 1, 0]])
    logits[0, 0, 5] = 20
    assert terms.on_somewhere(logits, torch.tensor([[1.0, 0, 1]]), known) < 1e-6
    assert terms.on_somewhere(logits, torch.tensor([[0.0, 1, 0]]), known) == pytest.approx(40)
