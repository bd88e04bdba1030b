"""From the `data` keys to a data set, reading each source once."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from timecsl.data.appliance_names import common_name
from timecsl.data.batch import DataKind
from timecsl.data.config import CORRELATION_KEYS, LIBRARY_KEYS, SPLIT_KEYS, DataConfig, Part
from timecsl.data.dataset import Dataset
from timecsl.data.factors.kitti import kitti_masks
from timecsl.data.factors.mixed_vectors import VECTOR_SETS
from timecsl.data.power.households import Households
from timecsl.data.power.own_houses import DataFunction
from timecsl.data.power.split_parts import names_to_read, renamed
from timecsl.data.power.splits import dated_pieces, whole_houses
from timecsl.data.power.synthetic import PAPER_APPLIANCES, SYNTHETIC_SETS, mix_signatures
from timecsl.data.read_options import ReadOptions
from timecsl.data.readers import default_appliances, duplicated_recordings, read_recordings, read_signatures
from timecsl.data.recording import Recording, find_house
from timecsl.data.simulator import simulate
from timecsl.data.varied.homes import METERED
from timecsl.data.varied.pieces import varied_pieces
from timecsl.errors import ConfigError, DataError, suggestion

SCENARIO_APPLIANCES = {"washer-dryer": ("washer", "dryer"), "dryer-oven": ("dryer", "oven")}


class Catalog:
    """The data sets of one sweep. Nothing outlives it, so a changed file is never served stale."""

    def __init__(self, missing_ok: bool = False, scoring_only: bool = False) -> None:
        self.scoring_only = scoring_only  # every house may then be a test house
        self.missing_ok = missing_ok  # a trained model may meet a house that lacks some of its appliances
        self._frames: dict[str, pd.DataFrame] = {}
        self._functions: dict[str, DataFunction] = {}
        self._recordings: dict[str, list[Recording]] = {}
        self._datasets: dict[str, Dataset] = {}
        self._builders: dict[str, Callable[[DataConfig], Dataset]] = dict.fromkeys(
            ("simulated", "files", *SYNTHETIC_SETS), self._households
        )
        self._builders |= VECTOR_SETS | {"kitti": kitti_masks}

    def complete(self, keys: dict[str, Any]) -> dict[str, Any]:
        """Add what the data set's name implies, and turn its source into text that can be stored."""
        source = keys.get("data.path")
        if isinstance(source, pd.DataFrame):
            known = (label for label, frame in self._frames.items() if frame is source)
            label = next(known, f"<DataFrame {len(self._frames) + 1}>")
            self._frames[label] = source
            keys = keys | {"data.path": label}
        elif source is not None:
            keys = keys | {"data.path": _absolute(str(source))}
        paths = {key: value for key, value in keys.items() if key.startswith("data.paths")}
        keys = keys | {key: _absolute(value) for key, value in paths.items()}
        for key in keys.keys() & set(LIBRARY_KEYS):
            listed = keys[key] if isinstance(keys[key], list | tuple) else [keys[key]]
            keys[key] = [_absolute(path) for path in listed if path is not None]
        name = keys.get("data.name", "simulated")
        if isinstance(name, DataFunction):
            self._functions[name.name], self._builders[name.name] = name, self._households
            name = name.name
        is_read = source is not None or any(paths.values())
        name = "files" if name == "simulated" and is_read else str(name)
        if ":" in name and name not in self._builders:
            raise ConfigError(f"This run's data came from {name}. Name it with data.name=FILE.py:FUNCTION.")
        if name not in self._builders:
            raise ConfigError(f"data.name: no data set {name!r}. {suggestion(name, self._builders)}")
        defaults = SYNTHETIC_SETS[name].defaults() if name in SYNTHETIC_SETS else {}
        return defaults | keys | {"data.name": name}

    def kind(self, name: str) -> DataKind:
        """What a data set holds, known without building it."""
        return "vector" if name in VECTOR_SETS else "image" if name == "kitti" else "power"

    def dataset(self, config: DataConfig) -> Dataset:
        added = SCENARIO_APPLIANCES.get(config.correlation, ())
        key = config.model_dump_json(exclude=set(CORRELATION_KEYS)) + repr(added)
        if key not in self._datasets:
            self._datasets[key] = self._builders[config.name](config)
        return self._datasets[key]

    def recordings(self, config: DataConfig) -> tuple[list[Recording], tuple[str, ...]]:
        """The houses, and the appliances to separate in them."""
        added = SCENARIO_APPLIANCES.get(config.correlation, ())
        if config.is_simulated:
            appliances = tuple(dict.fromkeys((config.appliances or PAPER_APPLIANCES) + added))
            recordings = simulate(
                appliances,
                houses=config.simulated_houses,
                days=config.simulated_days,
                period_s=config.period_s,
                seed=config.seed,
            )
        else:
            wanted = config.appliances and tuple(dict.fromkeys(config.appliances + added))
            recordings = self._read(config.model_copy(update={"appliances": wanted}))
            appliances = wanted or tuple(dict.fromkeys(default_appliances(recordings) + added))
        return _as_mixed(recordings, appliances, config), appliances

    def _read(self, config: DataConfig, missing_ok: bool = False) -> list[Recording]:
        options = ReadOptions(**config.model_dump(include=set(ReadOptions.model_fields)))
        named = config.train_houses + config.validation_houses + config.test_houses
        houses = sorted(named) if config.train_houses else []
        if config.is_own:
            # The function sees every key, but what only divides its houses should not call it again.
            key = config.model_dump_json(exclude=set(CORRELATION_KEYS | SPLIT_KEYS))
            if key not in self._recordings:
                self._recordings[key] = self._functions[config.name].recordings(config, options)
            return self._recordings[key]
        if config.path is None:
            raise ConfigError("This spec trains on your files. Add data.path=FILE_OR_FOLDER.")
        key = repr((config.path, options, houses, config.varied_homes > 0))
        if key not in self._recordings:
            source = self._frames.get(config.path, config.path)
            missing_ok = missing_ok or self.missing_ok or config.varied_homes > 0
            self._recordings[key] = read_recordings(source, options, houses, missing_ok=missing_ok)
        return self._recordings[key]

    def _part_recordings(self, config: DataConfig, part: Part) -> list[Recording]:
        if part.circuits.keys() - set(config.appliances or ()):
            raise ConfigError("An entry's `circuits` may name only appliances of data.appliances.")
        keys: dict[str, Any] = {"appliances": names_to_read(part, config.appliances)}
        if part.dataset is not None:
            keys["path"] = _dataset_path(config, part.dataset)
        if config.is_simulated:
            recordings = self.recordings(config)[0]
        else:
            keys["train_houses"] = () if part.house is None else (part.house,)
            recordings = self._read(config.model_copy(update=keys), missing_ok=True)
        names = [recording.house for recording in recordings]
        if part.house is not None and (house := find_house(part.house, names)) is None:
            raise ConfigError(f"{config.name} has no house {part.house!r}. {suggestion(part.house, names)}")
        chosen = [recording for recording in recordings if part.house is None or recording.house == house]
        for recording in chosen:
            if absent := set(part.circuits.values()) - recording.appliances_w.keys():
                raise ConfigError(
                    f"{recording.house} of {part.dataset or config.path} has no {min(absent)!r}."
                )
        named = [renamed(part, recording, config.appliances) for recording in chosen]
        return named if config.is_simulated else _as_mixed(named, config.appliances, config)

    def _households(self, config: DataConfig) -> Households:
        if config.parts:
            pieces = dated_pieces(config, partial(self._part_recordings, config))
            recordings = list({piece.recording.house: piece.recording for piece in pieces}.values())
            appliances = config.appliances or default_appliances(recordings)
        else:
            recordings, appliances = self.recordings(config)
            pieces = whole_houses(recordings, config)
        source = config.path or config.name
        if not appliances or not recordings:
            raise DataError(f"{source} has no appliance readings to train or to score on.")
        if not config.is_simulated and (copies := list(duplicated_recordings(recordings))):
            first, second = copies[0]
            raise DataError(
                f"{source}: {first} and {second} hold the same recording, which would leak from "
                "one split to another. Leave one out with data.train_houses."
            )
        if config.varied_homes and not self.scoring_only:
            _require_metered(appliances, recordings)
            pieces += varied_pieces(config, appliances)
        data = Households.from_pieces(pieces, appliances, config, self.scoring_only)
        if self.scoring_only or not (config.signatures or config.backgrounds):
            return data
        return data.with_library(
            self._outside(read_signatures, config.signatures, config.period_s, config.appliance_map),
            self._outside(read_recordings, config.backgrounds, config.period_s, {}),
        )

    def _outside(
        self,
        read: Callable[..., list[Recording]],
        paths: Iterable[str],
        period_s: float,
        names: dict[str, str],
    ) -> list[Recording]:
        """The other keys that say how to read describe `data.path`, and not these files."""
        options, recordings = ReadOptions(period_s=period_s, appliance_map=names), []
        for path in dict.fromkeys(paths):
            if (key := repr((read.__name__, path, options))) not in self._recordings:
                self._recordings[key] = read(path, options)
            recordings += self._recordings[key]
        return recordings


def _require_metered(appliances: tuple[str, ...], houses: list[Recording]) -> None:
    """With varied homes, an appliance may be metered in them alone."""
    metered = {name for house in houses for name in house.appliances_w}
    if missing := [name for name in appliances if name not in metered and common_name(name) not in METERED]:
        advice = suggestion(missing[0], metered | METERED.keys())
        raise ConfigError(f"data.appliances: no house meters {missing[0]!r}. {advice}")


def _absolute(path: Any) -> Any:
    if isinstance(path, Mapping):
        return {name: _absolute(inner) for name, inner in path.items()}
    return str(Path(path).expanduser().resolve()) if isinstance(path, str | Path) else path


def _dataset_path(config: DataConfig, name: str) -> str:
    if name in config.paths:
        return config.paths[name]
    if config.path is None or config.is_own:
        raise ConfigError(
            f"This spec reads the data set {name!r}. Add data.paths.{name}=FILE_OR_FOLDER, "
            f"or as data.path a folder that holds {name} and any others that the spec names."
        )
    return str(Path(config.path, name))


def _as_mixed(
    recordings: list[Recording], appliances: tuple[str, ...] | None, config: DataConfig
) -> list[Recording]:
    """A simulated or synthetic house's mains is the sum of its appliances."""
    if config.name == "files" or config.is_own:
        return recordings
    chosen = [_only(recording, appliances) if appliances else recording for recording in recordings]
    return mix_signatures(chosen, config.noise_w, config.seed)


def _only(recording: Recording, appliances: tuple[str, ...]) -> Recording:
    return replace(
        recording, appliances_w={k: v for k, v in recording.appliances_w.items() if k in appliances}
    )
