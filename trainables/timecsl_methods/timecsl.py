"""TimeCSL, the default: a separator whose curves each become one slot of a mixture-prior VAE."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from timecsl.data.batch import Batch, DataInfo, Needs
from timecsl.errors import ConfigError, suggestion
from timecsl.method import BuildOptimiser, Method, Mixture
from timecsl.schema import Size, Supervision
from timecsl_methods.timecsl_config import TERMS, TimeCSLConfig, preset
from timecsl_methods.timecsl_losses import Objective
from timecsl_methods.timecsl_networks import CurvesFirst, SlotsFirst, build_network

NEEDS: dict[Supervision, Needs] = {
    "sources": Needs(curves=True),
    "pairs": Needs(partner="shared"),
    "activity": Needs(labels=True, partner="independent"),
    "none": Needs(partner="view"),
}
OUTPUT_LAYERS = ("decoder.out", "refiner.out", "slot_posterior.split")  # Muon suits hidden layers only


class TimeCSL(Method):
    """One latent slot for each appliance, learned from curves, pairs, on/off labels or the mains alone."""

    Config = TimeCSLConfig
    supervisions = ("sources", "pairs", "activity", "none")
    data_kinds = ("power", "vector", "image")
    objective: ClassVar[type[Objective]] = Objective  # a subclass may put its own here
    config: TimeCSLConfig

    def __init__(self, config: TimeCSLConfig, data: DataInfo, supervision: Supervision) -> None:
        super().__init__(config, data, supervision)
        self.network = build_network(config, data, supervision)
        self.on_kw = nn.Buffer(torch.tensor(data.thresholds_w)[:, None] / 1000, persistent=False)
        if unknown := config.missed.keys() - set(data.sources):
            raise ConfigError(
                f"method.missed: no appliance {min(unknown)!r}. {suggestion(min(unknown), data.sources)}"
            )
        missed = [[config.missed.get(name, 1.0)] for name in data.sources]
        self.missed = nn.Buffer(torch.tensor(missed), persistent=False)
        self.terms = frozenset(self.weights())
        self.register_load_state_dict_pre_hook(_rename_format_1_weights)

    @classmethod
    def defaults(cls, size: Size, supervision: Supervision) -> dict[str, Any]:
        return preset(size, supervision)

    @classmethod
    def migrate(cls, settings: dict[str, Any], format_version: int) -> dict[str, Any]:
        if format_version > 1:
            return settings
        return settings | {"order": "slots-first", "levels": 0, "pulses": (7, 41), "difference": 0.0}

    def needs(self) -> Needs:
        return NEEDS[self.supervision]

    def weights(self) -> dict[str, float]:
        return {name: weight for name in self._term_names() if (weight := getattr(self.config, name))}

    def idle_keys(self) -> set[str]:
        terms, is_power = self.weights(), self.data.kind == "power"
        acts = {
            ("order", "pulses", "levels", "patch", "decoder_width", "decoder_depth"): is_power,
            ("slot_channels",): isinstance(self.network, SlotsFirst),
            ("shifts",): isinstance(self.network, CurvesFirst),
            ("gate", "summary_size"): self.has_slot_curves,
            ("refiner_depths",): self.config.refiner,
            ("absolute", "anneal"): self.data.kind != "image",
            ("missed",): self.supervision == "sources" and is_power,
            ("match",): self.supervision == "activity",
            ("centre",): "alignment" in terms,
            ("eta",): "sparsity" in terms,
        }
        unused_terms = set(TERMS) - set(self._term_names())
        return unused_terms.union(*(keys for keys, used in acts.items() if not used))

    def _term_names(self) -> list[str]:
        """The terms that this network has at this level."""
        names = ["slot_error", "sparsity", "invariance", "consistency", "kl"]
        if self.has_slot_curves:
            names += ["refined_error", "summary"]
        if self.has_slot_curves and self.config.gate:
            names += {"sources": ["on_off"], "pairs": ["difference"], "activity": ["on_off"]}.get(
                self.supervision, []
            )
        if self.supervision != "sources" and self.data.kind == "power":  # other parts have either sign
            names += ["negative", "output"]
        if self.supervision == "activity":
            names += ["silence", "additivity"]
        if self.supervision in ("pairs", "none"):
            names += ["alignment"]
        return names

    def optimisers(self, build: BuildOptimiser) -> list[torch.optim.Optimizer]:
        hidden = {
            layer.weight
            for name, layer in self.network.named_modules()
            if self.config.muon and isinstance(layer, nn.Linear) and name not in OUTPUT_LAYERS
        }
        groups: dict[tuple[str | None, float], list[Tensor]] = {(None, 1.0): []}
        for name, parameter in self.network.named_parameters():
            rate = self.network.decoder_rate if name.startswith("decoder.") else 1.0
            groups.setdefault(("muon" if parameter in hidden else None, rate), []).append(parameter)
        return [build(parameters, kind=kind, lr_scale=rate) for (kind, rate), parameters in groups.items()]

    def loss(self, batch: Batch) -> dict[str, Tensor]:
        progress = self.progress if self.training else torch.ones_like(self.progress)
        objective = self.objective(self.network, self.config, self.terms, progress, self.on_kw, self.missed)
        found = getattr(objective, self.supervision)(batch)
        return {name: term for name, term in found.items() if name in self.terms}

    def separate(self, x: Tensor) -> Tensor:
        return self.network.separate(x)

    @property
    def has_slot_curves(self) -> bool:
        return self.network.refiner is not None

    def encode(self, x: Tensor, aux: Tensor | None = None) -> Tensor:
        return self.network.posterior(x)[0]

    def posterior_std(self, x: Tensor, aux: Tensor | None = None) -> Tensor:
        return (self.network.posterior(x)[1] / 2).exp()

    def decode(self, z: Tensor) -> Tensor:
        return self.network.decode(z)

    def prior(self) -> Mixture:
        return self.network.mixture.mixture()


def _rename_format_1_weights(method: TimeCSL, weights: dict[str, Tensor], prefix: str, *_: object) -> None:
    """Format version 1 stored the network's parts directly on the method."""
    for name in list(weights):
        part, dot, inner = name.removeprefix(prefix).partition(".")
        part = "slot_posterior" if part == "posterior" else part
        if part in dict(method.network.named_children()):
            weights[f"{prefix}network.{part}{dot}{inner}"] = weights.pop(name)
