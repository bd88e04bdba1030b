"""TimeCSL's loss at each supervision level. A term whose weight is 0 may be computed, and is then dropped."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from timecsl.data.batch import Batch
from timecsl.rows import all_rows, own_rows
from timecsl_methods.layers import terms
from timecsl_methods.timecsl_config import TimeCSLConfig
from timecsl_methods.timecsl_networks import Network, Pass

GATE_LEVEL = 0.2  # of an appliance's threshold: the gate opens for quiet phases too
DIFFUSE_KW = 1.0  # `output` eases off here, so that it removes a haze and leaves a heater whole

Terms = dict[str, Tensor]


@dataclass
class Objective:
    network: Network
    config: TimeCSLConfig
    wanted: frozenset[str]
    progress: Tensor  # share of training done; 1 outside it
    on_kw: Tensor  # (K, 1)
    missed: Tensor  # (K, 1)

    def sources(self, batch: Batch) -> Terms:
        """Each curve against the true one."""
        truth, known = batch.curves, batch.known
        assert truth is not None and known is not None
        out = self.network(batch.x, members=1)

        def residuals(curves: Tensor) -> Tensor:
            errors = terms.source_residuals(curves, batch.clean, truth, known)
            return terms.misses_weighted(errors, self.missed) if self.config.missed else errors

        found = self._errors(out, residuals)
        if out.logits is not None:
            found["on_off"] = terms.on_off(out.logits, truth > GATE_LEVEL * self.on_kw, known)
        return found | self._slot_terms(out, batch.clean, members=1)

    def pairs(self, batch: Batch) -> Terms:
        """Each member must be rebuilt with the shared curves taken from the other."""
        shared, has_rest = batch.shared, self.network.data.has_rest
        assert shared is not None
        out, clean = self._both_members(batch)
        whole = (
            out if out.refined is None else out._replace(refined=self.network.with_rest(out.refined, clean))
        )

        def swapped(curves: Tensor) -> Tensor:
            return terms.swap_residuals(
                curves, clean, terms.flags_for_slots(shared, curves.shape[1], has_rest)
            )

        found = self._errors(whole, swapped) | self._output_terms(whole)
        if out.logits is not None:
            found["difference"] = terms.on_off_from_differences(
                out.logits, clean, shared, GATE_LEVEL * self.on_kw.min()
            )
        found |= self._alignment(out, terms.flags_for_slots(shared, self.network.slots, has_rest))
        return found | self._slot_terms(out, clean, members=2)

    def activity(self, batch: Batch) -> Terms:
        """A window, and its sum with another. What is on in only one explains that part of the difference."""
        if self.config.match:
            batch = match_partners(batch)
        assert batch.partner is not None and batch.partner_clean is not None
        assert batch.labels is not None and batch.partner_labels is not None
        assert batch.known is not None and batch.partner_known is not None
        out = self.network(torch.cat([batch.x, batch.x + batch.partner]), members=2)
        clean = torch.cat([batch.clean, batch.clean + batch.partner_clean])
        rows, named = batch.labels.shape
        off, partner_off = (1 - batch.labels) * batch.known, (1 - batch.partner_labels) * batch.partner_known
        only_one = (partner_off - off) * batch.known * batch.partner_known
        difference = batch.clean - batch.partner_clean

        def contrasted(curves: Tensor) -> Tensor:
            contrast = terms.contrast_residuals(curves[rows:, :named], difference, only_one)
            if curves.shape[1] == named and self.network.data.has_rest:  # these do not sum to the window
                return contrast
            return torch.cat([contrast, *(curves.sum(1, keepdim=True) - clean).chunk(2)], dim=1)

        found = self._errors(out, contrasted) | self._output_terms(out)
        if out.logits is not None:
            either = torch.maximum(batch.labels, batch.partner_labels)
            known = torch.cat([batch.known, batch.known * batch.partner_known])
            found["on_off"] = terms.on_somewhere(out.logits, torch.cat([batch.labels, either]), known)
        appliances = [curves[:, :named] for curves in self._stages(out).values()]
        silent = torch.cat([off, off * partner_off])[..., None]
        found["silence"] = _total(self.error(curves * silent) for curves in appliances)
        found["additivity"] = _total(
            self.error((curves[:rows] - curves[rows:].detach()) * partner_off[..., None])
            for curves in appliances
        )
        return found | self._slot_terms(out, clean, members=2)

    def none(self, batch: Batch) -> Terms:
        """Two views of one observation are each rebuilt, and share all their slots."""
        out, clean = self._both_members(batch)
        if self.network.data.kind == "image":
            assert out.slot_curves is not None
            found = {"slot_error": functional.binary_cross_entropy_with_logits(out.slot_curves, clean)}
        else:
            found = self._errors(out, lambda curves: curves.sum(1, keepdim=True) - clean)
            found |= self._output_terms(out)
        found |= self._alignment(out, torch.ones_like(out.mean[: len(batch.x), :, 0]))
        return found | self._slot_terms(out, clean, members=2)

    def _both_members(self, batch: Batch) -> tuple[Pass, Tensor]:
        """The pass over the rows and then their partners, and what each should rebuild, as (2B, 1, T)."""
        assert batch.partner is not None and batch.partner_clean is not None
        out = self.network(torch.cat([batch.x, batch.partner]), members=2)
        return out, torch.cat([batch.clean, batch.partner_clean]).flatten(1)[:, None]

    def _stages(self, out: Pass) -> Terms:
        """The curves that are held to the supervision, by the name of their error."""
        stages = {"slot_error": out.slot_curves, "refined_error": out.refined}
        return {name: curves for name, curves in stages.items() if curves is not None}

    def _errors(self, out: Pass, residuals: Callable[[Tensor], Tensor]) -> Terms:
        """`residuals` gives what the level lets us check of some curves: all zero for the true ones."""
        return {name: self.error(residuals(curves)) for name, curves in self._stages(out).items()}

    def error(self, residuals: Tensor) -> Tensor:
        """Absolute error alone collapses to silence on rare loads, so the squared part fades only slowly."""
        fade = 1 - self.config.anneal * self.progress
        total = fade * residuals.square().mean() + self.config.absolute * residuals.abs().mean()
        return total * residuals.shape[1]

    def _output_terms(self, out: Pass) -> Terms:
        stages, named = self._stages(out).values(), len(self.network.data.sources)
        found = {"negative": _total((-curves).relu().sum(1).mean() for curves in stages)}
        if "output" in self.wanted:
            # At full strength from the start, it would silence appliances before they are found.
            rise = (2 * self.progress).clamp(max=1)
            sizes = ((curves[:, :named].abs() / DIFFUSE_KW).log1p() * DIFFUSE_KW for curves in stages)
            found["output"] = rise * _total(size.sum(1).mean() for size in sizes)
        return found

    def _alignment(self, out: Pass, shared: Tensor) -> Terms:
        if "alignment" not in self.wanted:
            return {}
        first, second = out.mean.chunk(2)
        # A constant offset would satisfy a plain cosine.
        centre = all_rows((first + second) / 2).mean(0) if self.config.centre else 0.0
        return {"alignment": terms.alignment(first - centre, second - centre, shared)}

    def _slot_terms(self, out: Pass, clean: Tensor, members: int) -> Terms:
        network, found = self.network, {}
        if (residuals := network.decoding_residuals(out, clean)) is not None:
            found["slot_error"] = self.error(residuals)
        if "summary" in self.wanted:
            found["summary"] = network.summary_term(out, clean)
        if "kl" in self.wanted:
            found["kl"] = network.divergence(out)
        if "sparsity" in self.wanted:
            found["sparsity"] = terms.sparsity(out.mean, self.config.eta)
        if "invariance" in self.wanted or "consistency" in self.wanted:
            first, *second = out.mean.chunk(members)
            composed = terms.compose(first, second[0]) if second and network.training else first
            found["invariance"] = terms.invariance(composed)
            if "consistency" in self.wanted:
                found["consistency"] = terms.consistency(
                    composed, lambda x: network.posterior(x)[0], network.decode
                )
        return found


def _total(parts: Iterable[Tensor]) -> Tensor:
    return torch.stack(list(parts)).sum()


def match_partners(batch: Batch) -> Batch:
    """Pair windows by energy rank, or an appliance would be credited with all that goes on in busy hours."""
    assert batch.partner_clean is not None
    order, partner_order = (
        all_rows(member.mean((1, 2))).argsort(stable=True) for member in (batch.clean, batch.partner_clean)
    )
    chosen = own_rows(partner_order[order.argsort()])
    names = ("partner", "partner_clean", "partner_labels", "partner_known")
    return batch._replace(**{name: all_rows(getattr(batch, name))[chosen] for name in names})
