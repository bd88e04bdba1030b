"""Disentanglement, identifiability and disaggregation scores, as pure functions on arrays."""

from timecsl.metrics.catalog import GROUPS, METRICS, Metric, describe
from timecsl.metrics.disaggregation import disaggregation_scores
from timecsl.metrics.result import Scores, UndefinedError
from timecsl.metrics.slots import slot_scores, swapped_mixtures
from timecsl.metrics.sources import Sources

__all__ = [
    "GROUPS",
    "METRICS",
    "Metric",
    "Scores",
    "Sources",
    "UndefinedError",
    "describe",
    "disaggregation_scores",
    "slot_scores",
    "swapped_mixtures",
]
