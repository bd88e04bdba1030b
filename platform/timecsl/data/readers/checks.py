"""What stops training and disaggregation, and what `inspect` lists as such."""

from collections.abc import Mapping

import numpy as np

from timecsl.data.read_options import ReadOptions
from timecsl.data.readers.advice import Choice, listed, question
from timecsl.data.readers.meters.words import FACTORS, is_energy_unit
from timecsl.data.readers.resampling import SLOWEST

LOWEST_PEAK_W = 15.0  # a sub-meter that stays below this may be in kW
UNIT_MISMATCH = 20.0  # a sub-meter with this many times the energy of the mains is in another unit


def too_slow(origin: str, interval_s: float, period_s: float) -> str:
    return (
        f"{origin}: a reading every {interval_s:g} s is too slow for a period of {period_s:g} s, which "
        f"hides the appliances. It takes one every {SLOWEST * period_s:g} s or sooner, as from a clamp or a "
        f"smart meter's own port. With sub-meters, you can train a model with data.period_s={interval_s:g}."
    )


def other_units(
    watts: np.ndarray, mains_w: np.ndarray, assumed: str | None, interval_s: float
) -> list[str] | None:
    """Return None if a sub-meter fits under the mains as it was read, or else the units in which it would."""
    peak_w = np.fmax.reduce(watts)
    if not peak_w > 0:
        return None
    both = np.isfinite(watts) & np.isfinite(mains_w)
    running = both & (watts > peak_w / 5)
    is_too_large = watts.sum(where=both) > UNIT_MISMATCH * abs(mains_w).sum(where=both) > 0
    if assumed not in (None, "W") and running.any():
        # Nothing speaks for a unit that was taken over from mains in kW, so a smaller excess is enough.
        is_too_large |= np.mean(watts[running] > 1.5 * mains_w[running]) > 0.5
    is_too_small = assumed is not None and peak_w < LOWEST_PEAK_W
    if not (is_too_large or is_too_small):
        return None

    def to_watts(unit: str) -> float:
        return FACTORS[unit] * (3600 / (interval_s or 60) if is_energy_unit(unit) else 1)

    def fits(unit: str) -> bool:
        scaled_w = watts[running] * (to_watts(unit) / to_watts(assumed or "W"))
        return (
            running.any()
            and scaled_w.max() >= LOWEST_PEAK_W
            and np.mean(scaled_w <= 1.1 * mains_w[running]) > 0.9
        )

    if is_too_large:
        return [unit for unit in ("W", "Wh", "kW", "mW") if assumed and fits(unit)]
    # A meter of a few watts fits too. But the mains do not step by a thousand times its steps.
    edges = np.flatnonzero((abs(np.diff(watts)) > peak_w / 5) & both[1:] & both[:-1])
    if not len(edges):
        return None
    gain = np.median(np.diff(mains_w)[edges] / np.diff(watts)[edges]) * to_watts(assumed or "W")
    return [u for u in ("kW", "kWh", "Wh") if fits(u) and 0.6 < gain / to_watts(u) < 1.5] or None


def unit_question(origin: str, doubts: Mapping[str, list[str]], options: ReadOptions) -> str:
    doubt = f"beside the mains, {listed(list(doubts))} must be in another unit"
    units = dict.fromkeys(unit for fitting in doubts.values() for unit in fitting)
    choices: list[Choice] = [
        (
            {"units": options.units | dict.fromkeys(doubts, unit)},
            "per reading" if is_energy_unit(unit) else "",
        )
        for unit in units
    ]
    if not choices:
        return f"{origin}: {doubt}, or not part of it. Set data.units, or leave it out with data.appliances."
    return question(origin, doubt, choices)
