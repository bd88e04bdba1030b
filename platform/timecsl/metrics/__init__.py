"""Disentanglement, identifiability and disaggregation scores, as pure functions on arrays.

Importing this needs numpy alone: scipy, scikit-learn and LightGBM load when a score needs them.
"""

from timecsl.metrics.agreement import Latent, agreement_scores
from timecsl.metrics.catalog import GROUPS, METRICS, Metric, describe
from timecsl.metrics.composition import consistency_scores, contrast_scores
from timecsl.metrics.dci import dci_from_importance
from timecsl.metrics.dimensions import dimension_scores, strong_mcc, weak_mcc
from timecsl.metrics.disaggregation import disaggregation_scores
from timecsl.metrics.files import score_file
from timecsl.metrics.interventions import intervention_scores
from timecsl.metrics.mixtures import GaussianMixture, d_aff_l2, delta_l2, weak_mcc_by_means
from timecsl.metrics.result import Scores, UndefinedError
from timecsl.metrics.slots import slot_scores, swapped_mixtures
from timecsl.metrics.sources import Sources

__all__ = [
    "GROUPS",
    "METRICS",
    "GaussianMixture",
    "Latent",
    "Metric",
    "Scores",
    "Sources",
    "UndefinedError",
    "agreement_scores",
    "consistency_scores",
    "contrast_scores",
    "d_aff_l2",
    "dci_from_importance",
    "delta_l2",
    "describe",
    "dimension_scores",
    "disaggregation_scores",
    "intervention_scores",
    "score_file",
    "slot_scores",
    "strong_mcc",
    "swapped_mixtures",
    "weak_mcc",
    "weak_mcc_by_means",
]
