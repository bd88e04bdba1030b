"""Power recordings as a data set: split, described, and ready to be sampled."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import torch

from timecsl.data.appliance_names import on_threshold_w
from timecsl.data.batch import DataInfo, Needs
from timecsl.data.config import DataConfig
from timecsl.data.dataset import Request, Sampler
from timecsl.data.power.correlation import Coupling
from timecsl.data.power.library import Library
from timecsl.data.power.pairing import pairing_problems
from timecsl.data.power.repeats import distinctive, occur_in, stretch_hashes
from timecsl.data.power.sampler import HouseholdSampler, check_run
from timecsl.data.power.splits import Piece, split_pieces, whole_houses
from timecsl.data.power.window_bank import PowerSplits
from timecsl.data.recording import Recording
from timecsl.data.split import Split
from timecsl.errors import ConfigError, DataError, suggestion
from timecsl.schema import SplitName

# Below this share of the energy, what the appliances leave is rounding or sensor noise.
REST_SHARE = 0.01


@dataclass(frozen=True, kw_only=True, eq=False)
class Households(PowerSplits):
    notes: tuple[str, ...]

    @classmethod
    def from_recordings(
        cls,
        recordings: list[Recording],
        appliances: tuple[str, ...],
        config: DataConfig,
        scoring_only: bool = False,
    ) -> "Households":
        return cls.from_pieces(whole_houses(recordings, config), appliances, config, scoring_only)

    @classmethod
    def from_pieces(
        cls, pieces: list[Piece], appliances: tuple[str, ...], config: DataConfig, scoring_only: bool = False
    ) -> "Households":
        if unknown := config.thresholds_w.keys() - set(appliances):
            name = min(unknown)
            raise ConfigError(f"data.thresholds_w: no appliance {name!r}. {suggestion(name, appliances)}")
        splits = split_pieces(pieces, appliances, config, scoring_only)
        train = splits["train"]
        unexplained_kw = train.aggregate_kw.mean() - train.sources_kw.mean(axis=1).sum()
        info = DataInfo(
            kind="power",
            shape=(1, config.window),
            sources=appliances,
            has_rest=bool(unexplained_kw > REST_SHARE * train.aggregate_kw.mean() or not train.known.all()),
            mean=float(train.aggregate_kw.mean(dtype=np.float64)),
            std=float(train.aggregate_kw.std(dtype=np.float64)),
            aux_classes=24,
            period_s=config.period_s,
            thresholds_w=tuple(config.thresholds_w.get(name, on_threshold_w(name)) for name in appliances),
        )
        digest = hashlib.sha256(repr((appliances, config.window, info.thresholds_w)).encode())
        for split in splits.values():
            for array in (split.aggregate_kw, split.sources_kw, split.known, split.steps, split.spans):
                digest.update(np.ascontiguousarray(array).data)
        recordings = [piece.recording for piece in pieces if not piece.stays_whole]
        notes = tuple(dict.fromkeys(f"{r.house}: {note}" for r in recordings for note in r.notes))
        unmetered = (r.house for r in recordings if not r.appliances_w.keys() & set(appliances))
        notes += tuple(
            f"{house}: meters none of {', '.join(appliances)}, so only its mains are used"
            for house in dict.fromkeys(unmetered)
        )
        simulated_rows = sum(len(p.rows) for p in pieces if p.stays_whole)
        return cls(
            info=info,
            splits=splits,
            fingerprint=digest.hexdigest(),
            notes=notes,
            simulated_rows=simulated_rows,
        )

    def with_library(self, signatures: list[Recording], backgrounds: list[Recording]) -> "Households":
        library = Library.of(signatures, backgrounds, self.info)
        if signatures and not (library.has_signatures or library.has_rivals):
            raise DataError("data.signatures: no plug in them is ever on. Are the readings in watts?")
        if backgrounds and not library.has_backgrounds:
            raise DataError(f"data.backgrounds: none has {self.info.shape[-1]} consecutive steps of mains.")
        self._require_apart(library)
        found = replace(self, library=library, notes=(*self.notes, library.described(self.info.sources)))
        if self.info.has_rest or not (library.has_backgrounds or library.has_rivals):
            return found
        fingerprint = hashlib.sha256(f"{self.fingerprint} with a rest".encode()).hexdigest()
        return replace(found, info=replace(self.info, has_rest=True), fingerprint=fingerprint)

    def _require_apart(self, library: Library) -> None:
        """Refuse a library that would bring held-out rows into training."""
        held_out: tuple[SplitName, ...] = ("validation", "test")
        for name in held_out:
            split = self.splits[name]
            owners = [("signatures", appliance) for appliance in self.info.sources]
            owners.append(("backgrounds", "mains"))
            series = (*split.sources_kw, split.aggregate_kw)
            for (key, what), own_kw, rows in zip(owners, series, library.rows, strict=False):
                if occur_in(distinctive(stretch_hashes(own_kw)), library.power_kw[rows]):
                    raise DataError(
                        f"data.{key} repeats the {what} of the {name} split, which would leak into training. "
                        "Leave that recording out."
                    )

    def check(self, run: Request, needs: Needs) -> None:
        check_run(self, run, needs)

    def warnings(self, run: Request, needs: Needs) -> list[str]:
        """Assumption 4.1, for a run whose slots rest on pairs or labels."""
        if needs.partner not in ("shared", "coactive") and not needs.labels:
            return []
        remixed = run.supervision in ("sources", "pairs") and run.sampling.remix * run.sampling.dropout > 0
        problems = pairing_problems(self.splits["train"], self.info.sources, run.data, remixed)
        return [
            f"{problem} Expect poor scores for it, or leave it out of data.appliances."
            for problem in problems
        ]

    def sampler(self, split: SplitName, run: Request, needs: Needs, device: torch.device) -> Sampler:
        return HouseholdSampler(self, split, run, needs, device)

    def contents(self, split: SplitName) -> np.ndarray:
        mains_kw = self.splits[split].aggregate_kw
        return mains_kw[: len(mains_kw) - self.simulated_rows] if split == "train" else mains_kw

    def weights(self, split: SplitName, config: DataConfig, starts: np.ndarray) -> np.ndarray:
        coupling = Coupling.of(self, config, torch.device("cpu"))
        return coupling.window_weights(self.splits[split], starts) if coupling else np.ones(len(starts))

    def metered(self, split: SplitName) -> Split:
        return self.splits[split]
