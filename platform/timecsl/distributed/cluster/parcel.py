"""A sweep checked on the laptop and packed with its methods, data and initial models."""

import os
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import pandas as pd
from ray import cloudpickle, tune
from ray.tune.search.sample import Categorical

from timecsl.data.catalog import Catalog
from timecsl.data.config import CORRELATION_KEYS, LIBRARY_KEYS
from timecsl.data.power.own_houses import DataFunction
from timecsl.distributed.cluster.job_main import SWEEP_FILE
from timecsl.distributed.cluster.source_files import Files, users_files
from timecsl.errors import ConfigError
from timecsl.registry import find_method, method_modules, method_name
from timecsl.run import short_hash
from timecsl.spec import Keys
from timecsl.storage.folder import Folder
from timecsl.sweeps.config import Spec
from timecsl.sweeps.packing import Capacity
from timecsl.sweeps.planning import Planner, UnsuitableError, plan_sweep
from timecsl.sweeps.search_space import random_samples
from timecsl.trained.own_data import with_data_function
from timecsl.trained.shipped import run_folder

ANY_CLUSTER = Capacity(((10**6, 10**6),))  # the head checks the resources again


class CarriedCatalog(Catalog):
    """Pickles as the readings that the sweep uses, which are far smaller than the files that they are in."""

    _arrived = False

    def __getstate__(self) -> dict[str, Any]:
        # Power data sets are quickly cut from the recordings again.
        others = {key: data for key, data in self._datasets.items() if data.info.kind != "power"}
        return {"_recordings": self._recordings, "_datasets": others}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__init__()
        vars(self).update(state, _arrived=True)

    def complete(self, keys: Keys) -> Keys:
        completed = super().complete(keys)
        if self._arrived:  # the laptop's paths now only name the readings
            completed |= {key: value for key, value in keys.items() if key.startswith("data.path")}
            for key in keys.keys() & LIBRARY_KEYS:
                completed[key] = [keys[key]] if isinstance(keys[key], str) else keys[key] or []
        return completed


class Parcel:
    def __init__(self, spec: Spec, data_on_cluster: bool) -> None:
        self.files: Files = {}
        self.python: str | None = None  # set if the parcel holds bytecode, which only this version can run
        self._catalog = None if data_on_cluster else CarriedCatalog()
        self._names_files = False
        self._check(spec)
        sweep = spec.sweep
        for function in sweep.evaluate.own_functions:
            self._take_along(function)
        sent = sweep.model_copy(
            update={
                "grid": self._portable(sweep.grid),
                "variants": {label: self._portable(keys) for label, keys in sweep.variants.items()},
                "search": sweep.search.model_copy(update={"space": self._portable(sweep.search.space)}),
            }
        )
        spec = replace(
            spec, base=self._portable(spec.base), overrides=self._portable(spec.overrides), sweep=sent
        )
        if self._names_files and sweep.search.algorithm == "optuna":
            for key in sweep.search.space:
                if key.startswith("data.") and key.removeprefix("data.") not in CORRELATION_KEYS:
                    raise ConfigError(f"Optuna can search {key} only with --data-on-cluster.")
        self.files[SWEEP_FILE] = cloudpickle.dumps((spec, self._catalog if self._names_files else None))

    def _check(self, spec: Spec) -> None:
        with tempfile.TemporaryDirectory() as empty:
            if self._catalog is not None:
                plan_sweep(spec, Folder.at(empty), ANY_CLUSTER, self._catalog)
                return
            planner = Planner(Folder.at(empty), "full")
            for point in spec.points(random_samples(spec.sweep.search)):
                with suppress(UnsuitableError):
                    planner.resolve(point.keys)

    def _portable(self, value: Any, key: str = "") -> Any:
        """Replace whatever names something on this machine, wherever in a spec it stands."""
        if isinstance(value, Mapping):
            inner = {name: key if name == "choice" else f"{key}.{name}".lstrip(".") for name in value}
            return {name: self._portable(value[name], inner[name]) for name in value}
        if isinstance(value, Categorical):
            return tune.choice(self._portable(value.categories, key))
        if isinstance(value, list | tuple):
            return [self._portable(item, key) for item in value]
        senders = {
            "method": self._method,
            "method.name": self._method,
            "data": self._data_name,
            "data.name": self._data_name,
            "data.path": self._data,
            **dict.fromkeys(("data.paths", *LIBRARY_KEYS), self._data),
            "train.init": self._model,
        }
        key = "data.paths" if key.startswith("data.paths.") else key
        return senders[key](value) if key in senders and value is not None else value

    def _take_along(self, code: Any) -> None:
        """The files behind a user's class or function."""
        self.files |= users_files(module.__name__ for module in method_modules(code))
        if code.__module__ == "__main__" or "<locals>" in code.__qualname__:
            self.python = "{}.{}".format(*sys.version_info)

    def _method(self, reference: Any) -> Any:
        return self._code(reference, find_method(reference))

    def _data_name(self, reference: Any) -> Any:
        own = with_data_function({"data.name": reference})["data.name"]
        if not isinstance(own, DataFunction):
            return reference
        self._names_files = self._catalog is not None  # what it returned travels, as a file's readings do
        return self._code(reference, own.function)

    def _code(self, reference: Any, code: Any) -> Any:
        self._take_along(code)
        if isinstance(reference, str) and ":" in reference:  # it may import its class from elsewhere
            self.files |= users_files([method_name(reference).partition(":")[0]])
        return method_name(reference) if isinstance(reference, str) else reference

    def _data(self, source: Any) -> str:
        if self._catalog is not None:
            self._names_files = True
            return self._catalog.complete({"data.path": source})["data.path"]
        if isinstance(source, pd.DataFrame) or not str(source).startswith(("/", "~")):
            raise ConfigError("With --data-on-cluster, data.path must be a full path on the cluster's head.")
        return str(source)

    def _model(self, location: str | os.PathLike[str]) -> str:
        folder = run_folder(location)
        if not folder.is_local:
            return str(location)
        sent = PurePosixPath("initial-models", short_hash(folder.path), folder.name)
        self.files |= {str(sent / name): folder.read(name) for name in ("model.json", "model.safetensors")}
        return str(sent)
