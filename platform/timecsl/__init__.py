"""A Ray experiment platform for TimeCSL. Importing it is quick: torch and Ray load on first use."""

import importlib
import os
from types import ModuleType

from timecsl.api.clusters import job, jobs, submit
from timecsl.api.data import inspect
from timecsl.api.experiments import methods, plan, sweep, train
from timecsl.api.models import adapt, disaggregate, energy_use, load, stream
from timecsl.api.results import evaluate, score, summarise, write_report
from timecsl.errors import IncompleteError, TimeCSLError

# Torch's threads spin while they wait for each other, which all but stops them on a busy machine.
# The limit is read once, when torch is imported.
os.environ.setdefault("GOMP_SPINCOUNT", "2000")

__all__ = [
    "IncompleteError",
    "TimeCSLError",
    "adapt",
    "disaggregate",
    "energy_use",
    "evaluate",
    "inspect",
    "job",
    "jobs",
    "load",
    "methods",
    "plan",
    "score",
    "stream",
    "submit",
    "summarise",
    "sweep",
    "train",
    "write_report",
]


def __getattr__(name: str) -> ModuleType:
    if name == "metrics":
        return importlib.import_module("timecsl.metrics")
    raise AttributeError(f"module 'timecsl' has no attribute {name!r}")
