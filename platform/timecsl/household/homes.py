"""Every home of a file or a folder, split and summed up on all cores."""

import logging
from collections import Counter
from dataclasses import dataclass
from typing import Any

import joblib
import pandas as pd
import torch

from timecsl.data.read_options import ReadOptions
from timecsl.data.readers import read_mains
from timecsl.data.readers.house import House
from timecsl.data.readers.layouts import Source, find_entries
from timecsl.data.recording import Recording
from timecsl.errors import ConfigError, DataError, TimeCSLError
from timecsl.household.tariff import Tariff
from timecsl.household.usage import FORMAT_VERSION, Usage, usage
from timecsl.trained.disaggregation import options_for_model
from timecsl.trained.model import Model

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Home:
    name: str
    usage: Usage | None = None
    power_w: pd.DataFrame | None = None
    error: TimeCSLError | None = None  # one home's bad file costs no other its figures


def split_homes(
    model: Model,
    source: Source,
    read_options: dict[str, Any],
    tariff: Tariff | None,
    overlap: int | None,
    *,
    keep_power: bool,
) -> list[Home]:
    model.require_can_split(overlap)  # before anything is read
    options = options_for_model(model.info, read_options).model_copy(update={"appliance_map": {}})

    def split_last(houses: list[House]) -> Home:
        name = houses[-1].name
        try:
            recording = _read(houses.pop(), options, tariff)
            power_w = model.split(recording, overlap)
        except TimeCSLError as error:
            return Home(name, error=error)
        return Home(name, usage(model, recording, power_w, tariff), power_w if keep_power else None)

    def split_all(number: int) -> list[Home]:
        """An entry and its houses hold the parsed file, so each is let go once it is read."""
        name = entries[number].names[0]
        try:
            houses = entries.pop(number).houses()[::-1]
        except TimeCSLError as error:
            return [Home(name, error=error)]
        return [split_last(houses) for _ in range(len(houses))]

    entries = dict(enumerate(find_entries(source, options, "mains")))
    cores, threads = joblib.cpu_count(), torch.get_num_threads()
    workers = min(cores, len(entries))
    # Torch, Arrow and numpy work outside the interpreter's lock, so threads suffice and share one model.
    torch.set_num_threads(max(min(threads, cores // workers), 1))
    try:
        done = joblib.Parallel(workers, backend="threading")(map(joblib.delayed(split_all), list(entries)))
    finally:
        torch.set_num_threads(threads)
    homes = [home for some in done for home in some]
    name, count = Counter(home.name for home in homes).most_common(1)[0]
    if count > 1:
        raise DataError(f"{count} files hold a home called {name}. Keep one of them.")
    return homes


def summary_of(homes: list[Home]) -> Usage:
    """One home's figures, or those of many under `homes`. It is an error if no home has any."""
    failed = {home.name: home.error for home in homes if home.error}
    if len(failed) == len(homes):
        raise failed[homes[0].name]
    for home in homes:
        for note in home.usage["notes"] if home.usage else [f"no figures: {home.error}"]:
            log.warning("%s", note if len(homes) == 1 else f"{home.name}: {note}")
    figures = {home.name: home.usage for home in homes if home.usage}
    if len(homes) == 1:
        return figures[homes[0].name]
    return {
        "format_version": FORMAT_VERSION,
        "homes": figures,
        "failed": {n: str(e) for n, e in failed.items()},
    }


def _read(house: House, options: ReadOptions, tariff: Tariff | None) -> Recording:
    recording = read_mains(house, options)
    zone = recording.time_zone
    is_offset = zone is not None and (zone == "UTC" or zone[0] in "+-")
    if tariff is not None and not tariff.is_flat and is_offset and options.time_zone is None:
        raise ConfigError(
            f"{house.origin}: its times are in {zone}, and a tariff goes by the clock on the wall. "
            "Add the home's zone, such as data.time_zone=Europe/London."
        )
    return recording
