"""The result of an evaluation. It is the type that the pure metrics return."""

from timecsl.metrics.result import Scores

__all__ = ["Scores"]
