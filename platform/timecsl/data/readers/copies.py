"""Finding houses that hold the same recording."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from timecsl.data.recording import Recording

DOUBLINGS = 6  # a fingerprint covers 2**6 successive changes of power
PROBES = 2000
COPIED_SHARE = 0.02


def duplicated_recordings(recordings: Sequence[Recording]) -> list[tuple[str, str]]:
    """Return the pairs of houses whose mains repeat each other, in whole or in part, at any dates."""
    prints = [_fingerprints(recording.aggregate_w) for recording in recordings]
    return [
        (first.house, second.house)
        for (first, first_prints), (second, second_prints) in combinations(
            zip(recordings, prints, strict=True), 2
        )
        if _overlap(first_prints, second_prints)
        or np.array_equal(first.aggregate_w, second.aggregate_w, equal_nan=True)
    ]


def _fingerprints(power_w: np.ndarray) -> np.ndarray:
    """Hash every run of changes. Flat stretches drop out, since any two houses have those in common."""
    levels = np.rint(power_w[np.isfinite(power_w)]).astype(np.int64).view(np.uint64)
    hashes = levels[1:][levels[1:] != levels[:-1]]
    for doubling in range(DOUBLINGS):
        mixed = hashes * np.uint64(0x9E3779B97F4A7C15)
        hashes = (mixed ^ (mixed >> np.uint64(29)))[: -(2**doubling)] + hashes[2**doubling :]
    hashes.sort()
    return hashes


def _overlap(first: np.ndarray, second: np.ndarray) -> bool:
    shorter, longer = sorted((first, second), key=len)
    # Hashes sort in no order of time, so the first ones are a random sample.
    probes = np.unique(shorter[:PROBES])
    found = longer[np.minimum(np.searchsorted(longer, probes), len(longer) - 1)] == probes
    return bool(len(probes) and found.mean() >= COPIED_SHARE)
