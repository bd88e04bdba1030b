"""Recordings to train, validation and test splits, before any window is cut."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from timecsl.data.config import DataConfig, Part
from timecsl.data.power.split_parts import part_rows
from timecsl.data.recording import Recording, find_house, unbroken_spans
from timecsl.data.split import Split
from timecsl.errors import ConfigError, DataError, suggestion
from timecsl.schema import SplitName

SPLITS: tuple[SplitName, ...] = ("train", "validation", "test")


class Piece(NamedTuple):
    """Rows of one house, and the split that they were given to."""

    split: SplitName
    recording: Recording
    rows: np.ndarray
    stays_whole: bool = False  # it gives no share to another split


def split_recordings(
    recordings: list[Recording], appliances: tuple[str, ...], config: DataConfig, scoring_only: bool = False
) -> dict[SplitName, Split]:
    return split_pieces(whole_houses(recordings, config), appliances, config, scoring_only)


def whole_houses(recordings: list[Recording], config: DataConfig) -> list[Piece]:
    roles = house_roles([recording.house for recording in recordings], config)
    used = (recording for recording in recordings if recording.house in roles)
    return [Piece(roles[r.house], r, np.flatnonzero(np.isfinite(r.aggregate_w))) for r in used]


def dated_pieces(config: DataConfig, recordings_of: Callable[[Part], list[Recording]]) -> list[Piece]:
    """What `data.train`, `data.validation` and `data.test` name. No row may be named twice."""
    pieces: list[Piece] = []
    for split in SPLITS:
        for part in getattr(config, split):
            for recording in recordings_of(part):
                rows = part_rows(part, recording)
                if len(rows) == 0:
                    ends = pd.to_datetime(recording.steps[[0, -1]] * recording.period_s, unit="s")
                    raise DataError(
                        f"data.{split}: {recording.house} has no readings from {part.start or 'its start'} "
                        f"to {part.end or 'its end'}. It runs from {ends[0]:%Y-%m-%d} to {ends[1]:%Y-%m-%d}."
                    )
                for other in (piece for piece in pieces if piece.recording.house == recording.house):
                    if np.isin(recording.steps[rows], other.recording.steps[other.rows]).any():
                        raise ConfigError(
                            f"data.{split} names dates of {recording.house} that data.{other.split} "
                            "already has."
                        )
                pieces.append(Piece(split, recording, rows))
    return pieces


def split_pieces(
    pieces: list[Piece], appliances: tuple[str, ...], config: DataConfig, scoring_only: bool = False
) -> dict[SplitName, Split]:
    """A split that has no piece of its own takes its share from the end of each training piece.

    With `scoring_only`, data whose pieces are all for testing is allowed, and fills every split.
    """
    given = {piece.split for piece in pieces}
    test = 0.0 if "test" in given else config.test_share
    validation = 0.0 if "validation" in given else config.validation_share
    parts: dict[SplitName, list[tuple[Recording, np.ndarray]]] = {name: [] for name in SPLITS}
    for split, recording, rows, stays_whole in pieces:
        if split != "train" or stays_whole:
            parts[split].append((recording, rows))
            continue
        cuts = [int(len(rows) * round(share, 9)) for share in (1 - test - validation, 1 - test)]
        for name, part in zip(SPLITS, np.split(rows, cuts), strict=True):
            parts[name].append((recording, part))
    if given == {"test"} and scoring_only:
        return dict.fromkeys(SPLITS, _join("test", parts["test"], appliances, config))
    if "train" not in given and config.parts:
        raise ConfigError("data.train is missing: with data.validation or data.test, say what to train on.")
    if "train" not in given:
        raise ConfigError("data.test_houses and data.validation_houses leave no house to train on.")
    return {name: _join(name, parts[name], appliances, config) for name in SPLITS}


def house_roles(houses: list[str], config: DataConfig) -> dict[str, SplitName]:
    """The split that each house belongs to. A house that is not used has no entry."""
    roles: dict[str, SplitName] = {}
    for split in SPLITS:
        for wanted in getattr(config, f"{split}_houses"):
            house = find_house(wanted, houses)
            if house is None:
                raise ConfigError(f"data.{split}_houses: no house {wanted!r}. {suggestion(wanted, houses)}")
            if roles.setdefault(house, split) != split:
                raise ConfigError(f"{house} is in both data.{roles[house]}_houses and data.{split}_houses.")
    return roles if config.train_houses else {house: roles.get(house, "train") for house in houses}


def _join(
    name: SplitName,
    parts: list[tuple[Recording, np.ndarray]],
    appliances: tuple[str, ...],
    config: DataConfig,
) -> Split:
    stretches = [
        (recording, rows[start:stop])
        for recording, rows in parts
        for start, stop in unbroken_spans(recording.steps[rows])
    ]
    usable = [(recording, rows) for recording, rows in stretches if len(rows) >= config.window]
    if not usable:
        longest = max((len(rows) for _, rows in stretches), default=0)
        raise DataError(
            f"{config.path or config.name}: too short. The {name} split needs {config.window} consecutive "
            f"steps of {config.period_s:g} s and its longest stretch has {longest}. "
            "Use more data, or lower data.window or data.period_s."
        )
    stops = np.cumsum([len(rows) for _, rows in usable])
    spans = np.stack([np.concatenate([[0], stops[:-1]]), stops], axis=1)
    sources_w = np.full((len(appliances), stops[-1]), np.nan, dtype=np.float32)
    for (recording, rows), (start, stop) in zip(usable, spans, strict=True):
        for k, appliance in enumerate(appliances):
            if appliance in recording.appliances_w:
                sources_w[k, start:stop] = recording.appliances_w[appliance][rows]
    return Split(
        aggregate_kw=np.concatenate([r.aggregate_w[rows] for r, rows in usable], dtype=np.float32) / 1000,
        sources_kw=np.nan_to_num(sources_w) / 1000,
        known=np.isfinite(sources_w),
        steps=np.concatenate([recording.steps[rows] for recording, rows in usable]),
        spans=spans,
        houses=tuple(recording.house for recording, _ in usable),
    )
