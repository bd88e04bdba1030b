"""A Ray experiment platform for TimeCSL. Importing it is quick: torch and Ray load on first use."""

import importlib
from types import ModuleType

from timecsl.api import evaluate, job, load, submit, sweep, train, write_report
from timecsl.errors import IncompleteError, TimeCSLError

__all__ = [
    "IncompleteError",
    "TimeCSLError",
    "evaluate",
    "job",
    "load",
    "submit",
    "sweep",
    "train",
    "write_report",
]


def __getattr__(name: str) -> ModuleType:
    if name == "metrics":
        return importlib.import_module("timecsl.metrics")
    raise AttributeError(f"module 'timecsl' has no attribute {name!r}")
