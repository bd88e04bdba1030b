"""From a spec's points to runs that are known to be valid, before anything trains."""

import hashlib
import logging
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, reduce
from typing import Any

from timecsl.config import RunConfig
from timecsl.data.batch import Needs
from timecsl.data.catalog import Catalog
from timecsl.data.config import LIBRARY_KEYS
from timecsl.data.dataset import Dataset
from timecsl.data.power.splits import SPLITS
from timecsl.errors import ConfigError, DataError
from timecsl.labels import folder_label, keys_text
from timecsl.method import Method
from timecsl.registry import find_method, method_name, source_hash
from timecsl.run import Materials, Run, short_hash
from timecsl.schema import Size, SplitName
from timecsl.spec import Keys, flatten, nest
from timecsl.storage.folder import Folder
from timecsl.sweeps.config import Point, Spec, SweepConfig, TuneConfig
from timecsl.sweeps.fine_tuning import inherited_keys, require_same_architecture
from timecsl.sweeps.folds import house_folds
from timecsl.sweeps.idle_keys import TypedKeys, idle_keys, value_of, with_values
from timecsl.sweeps.method_checks import Traits, blamed_on, check_method
from timecsl.sweeps.packing import Capacity, choose_layout
from timecsl.sweeps.resuming import warn_if_data_changed
from timecsl.sweeps.run_ids import setting_hash
from timecsl.sweeps.search_space import random_samples, require_optuna
from timecsl.sweeps.terms import belongs_to_sweep, common_terms
from timecsl.sweeps.tuning import Tuning
from timecsl.trained.model import Model
from timecsl.trained.other_data import adapt_to, require_unseen_test_rows
from timecsl.trained.own_data import with_data_function
from timecsl.trained.saved import build_method, load_model
from timecsl.trained.seen_rows import SeenRows
from timecsl.trained.shipped import run_folder
from timecsl.training.criteria import default_settings
from timecsl.validation_messages import checked, dotted_keys

log = logging.getLogger(__name__)

_SWEEP_KEYS = tuple(dotted_keys(SweepConfig))


class UnsuitableError(ConfigError):
    """A method with a supervision or data that it cannot use. A sweep skips these."""


class Planner:
    """Turns points into runs in `parent`. It reads each source, and tries each method, once."""

    def __init__(self, parent: Folder, default_size: Size, catalog: Catalog | None = None) -> None:
        self.parent = parent
        self.default_size = default_size
        self.catalog = catalog or Catalog()
        self.materials: dict[str, Materials] = {}
        self.points: dict[str, Point] = {}  # by run id
        self.tuning = Tuning(TuneConfig(), [], {}, self.plan)
        self._existing: dict[str, str] | None = None
        self._checked: set[str] = set()
        self._traits: dict[str, Traits] = {}
        self._source_hash: Callable[[Any], str] = cache(source_hash)
        self._initial_model: Callable[[str, Any], Model] = cache(load_model)

    def plan_all(self, points: Iterable[Point]) -> list[Run]:
        runs: dict[str, Run] = {}
        skipped: dict[str, UnsuitableError] = {}
        typed = TypedKeys()
        repeats = []
        for point in points:
            try:
                run = self.plan(point, typed)
            except UnsuitableError as error:
                skipped[str(error)] = error
                continue
            if runs.setdefault(run.id, run).label != run.label:
                repeats.append(run)
        if not runs:
            raise next(iter(skipped.values()))
        typed.refuse_wasted()
        for run in repeats:
            log.warning("%s is the same run as %s, and trains once.", run.label, runs[run.id].label)
        methods_by_reason: dict[str, list[str]] = {}
        for name, _, reason in (message.partition(" ") for message in skipped):
            methods_by_reason.setdefault(reason.partition(";")[0].rstrip("."), []).append(name)
        for reason, names in methods_by_reason.items():
            log.warning("Skipped: %s %s.", ", ".join(names), reason)
        return list(runs.values())

    def plan(self, point: Point, typed: TypedKeys | None = None) -> Run:
        config, method = self.resolve(point.keys)
        self.catalog.missing_ok = config.train.init is not None
        data = self.catalog.dataset(config.data)
        if data.info.kind not in method.data_kinds:
            raise UnsuitableError(f"{config.method_name} cannot train on {data.info.kind} data.")
        materials_key = self._materials(config, method, data, point.fold)
        served = self.materials[materials_key].data
        traits = self._tried(method, config, served)
        idle = idle_keys(config, served, traits)
        neutral = _neutral_config(method, config, served)
        reset = {
            key: value_of(neutral, key) for key in idle if value_of(config, key) != value_of(neutral, key)
        }
        if typed is not None:
            typed.note(point, idle, reset)
        if reset.keys() & set(LIBRARY_KEYS):  # this run is then one on the data without its library
            return self.plan(replace(point, keys=point.keys | dict.fromkeys(LIBRARY_KEYS, ())))
        warmup = min(config.train.warmup_steps, config.train.steps // 10)
        config = with_values(config, reset | {"train.warmup_steps": warmup})
        setting_id = setting_hash(config, served, materials_key, self._source_hash(method))
        if setting_id not in self._checked:
            served.check(config, traits.needs)
            self._warn_once(served, config, traits.needs)
            self._checked.add(setting_id)
        run_id = short_hash(setting_id, config.seed)
        self.points.setdefault(run_id, point)
        settings = config.model_dump(mode="json")
        swept: Keys = {
            key: getattr(point, key) for key in ("variant", "fold") if getattr(point, key) is not None
        }
        swept |= {key: reduce(_lookup, key.split("."), settings) for key in point.swept}
        named: Keys = {"method": config.method_name, "supervision": config.supervision}
        named |= {key: value for key, value in swept.items() if key != "method.name"} | {"seed": config.seed}
        return Run(
            id=run_id,
            setting_id=setting_id,
            label=keys_text(named),
            folder=self._folder(run_id, folder_label(named)),
            config=config,
            method=method,
            method_hash=self._source_hash(method),
            data_fingerprint=data.fingerprint,
            materials_key=materials_key,
            swept=swept,
        )

    def points_of(self, spec: Spec) -> list[Point]:
        """The spec's points, with its search drawn at random and its folds spelt out."""
        points = list(spec.points(random_samples(spec.sweep.search)))
        return house_folds(points, len(spec.sweep.seeds), self.catalog) if spec.sweep.folds else points

    def resolve(self, keys: Keys) -> tuple[RunConfig, type[Method]]:
        keys = with_data_function(keys)  # first, as inherited keys come from a file
        if keys.get("train.init") is not None:
            keys = inherited_keys(keys["train.init"], keys) | keys | {"train.init": str(keys["train.init"])}
        reference = keys.get("method.name", "timecsl")
        method = find_method(reference)
        keys = self.catalog.complete(keys) | {"method.name": method_name(reference)}
        keys = {"supervision": method.supervisions[0], "size": self.default_size} | keys
        chosen = checked(RunConfig, {key: keys[key] for key in ("supervision", "size")})
        if chosen.supervision not in method.supervisions:
            raise UnsuitableError(
                f"{keys['method.name']} cannot use supervision={chosen.supervision}; "
                f"it takes {' or '.join(method.supervisions)}."
            )
        terms = common_terms(chosen.size, chosen.supervision, self.catalog.kind(keys["data.name"]), keys)
        nested = nest(self._own_defaults(method, keys["method.name"], chosen) | terms | keys)
        name = nested["method"].pop("name")
        own = checked(method.Config, nested["method"], "method.", also=("method.name",))
        nested["method"] = {"name": name, **own.model_dump(mode="json")}
        return checked(RunConfig, nested, also=(*_SWEEP_KEYS, *dotted_keys(method.Config, "method."))), method

    def _own_defaults(self, method: type[Method], name: str, chosen: RunConfig) -> Keys:
        with blamed_on(method, name):
            defaults = flatten(method.defaults(chosen.size, chosen.supervision))
        ignored = [key for key in defaults if belongs_to_sweep(key)]
        if ignored and name not in self._checked:
            self._checked.add(name)
            log.warning(
                "%s: defaults() sets %s, which is ignored, as every method gets the same data, sampling "
                "and budget. Set such keys in the spec.",
                name,
                ", ".join(ignored),
            )
        return {key: value for key, value in defaults.items() if key not in ignored}

    def _materials(self, config: RunConfig, method: type[Method], data: Dataset, fold: str | None) -> str:
        key, init = data.fingerprint, config.train.init
        if data.library is not None:
            key = short_hash(key, data.library.digest)
        if init is not None:
            initial = self._initial_model(init, method)
            require_same_architecture(initial, build_method(method, config, initial.info))
            weights = run_folder(init).read("model.safetensors")
            key = short_hash(key, hashlib.sha256(weights).hexdigest())
        if key in self.materials:
            return key
        _require_training_examples(data, init is not None, fold)
        seen = SeenRows.of(data)
        if init is None:
            self.materials[key] = Materials(data, marks=seen.tensors())
        else:
            adapted = adapt_to(initial, data)
            earlier = require_unseen_test_rows(initial, run_folder(init), data, config.data)
            marks = (seen | earlier if earlier else seen).tensors()
            self.materials[key] = Materials(adapted, initial.method.state_dict(), marks=marks)
        for note in data.notes:
            if note not in self._checked:
                self._checked.add(note)
                log.warning("%s", note)
        return key

    def _tried(self, method: type[Method], config: RunConfig, data: Dataset) -> Traits:
        key = repr((id(method), config.method, config.supervision, config.train.optimiser, data.info))
        if key not in self._traits:
            self._traits[key] = check_method(method, config, data)
        return self._traits[key]

    def _warn_once(self, data: Dataset, config: RunConfig, needs: Needs) -> None:
        situation = repr((data.fingerprint, needs, config.supervision, config.sampling.dropout > 0))
        if situation not in self._checked:
            self._checked.add(situation)
            for warning in data.warnings(config, needs):
                log.warning("%s %s: %s", config.method_name, config.supervision, warning)

    def _folder(self, run_id: str, label: str) -> Folder:
        # A run keeps its folder when the sweep gains an axis and its label changes.
        if self._existing is None:
            self._existing = {name.rpartition("_")[2]: name for name in self.parent.names()}
        return self.parent / self._existing.setdefault(run_id, f"{label}_{run_id}")


def plan_sweep(
    spec: Spec, folder: Folder, capacity: Capacity, catalog: Catalog | None = None
) -> tuple[Planner, list[Run]]:
    """Every run, checked. Under Optuna these are only examples, which show that the space is valid.

    Under `tune`, the planner's `tuning` holds the trials, and tells which runs still wait for them.
    """
    sweep = spec.sweep
    if sweep.search.algorithm == "optuna":
        require_optuna(sweep)
    planner = Planner(folder / "runs", capacity.default_size(sweep.resources), catalog)
    runs = planner.plan_all(planner.points_of(spec))
    warn_if_data_changed(spec, runs)
    if sweep.search.scheduler and any(run.config.train.workers > 1 for run in runs):
        raise ConfigError("search.scheduler needs train.workers=1.")
    choose_layout(runs, len(runs), capacity, sweep.resources)
    planner.tuning = Tuning(sweep.tune, runs, planner.points, planner.plan)
    return planner, planner.tuning.runs()


def _neutral_config(method: type[Method], config: RunConfig, data: Dataset) -> RunConfig:
    """What idle keys are stored as. A level's methods keep one `share`, whether or not they draw by it."""
    terms = common_terms(config.size, config.supervision, data.info.kind, {})
    share = {key: value for key, value in terms.items() if key == "sampling.share"}
    return RunConfig(method=nest(default_settings(method, config)), **nest(share))


def _require_training_examples(data: Dataset, fine_tuning: bool, fold: str | None) -> None:
    splits: tuple[SplitName, ...] = ("train", "validation", "test")
    for split in splits:
        if (rows := data.metered(split)) is None:
            continue
        metered = rows.metered_appliances
        needs_all = split == "train" and not fine_tuning
        if not (metered.all() if needs_all else metered.any()):
            missing = [
                name for name, is_metered in zip(data.info.sources, metered, strict=True) if not is_metered
            ]
            without = "" if fold is None else f" without {fold}"
            raise DataError(
                f"The {split} split{without} has no readings of {', '.join(missing)}. "
                "Change data.appliances or the houses."
            )


def _lookup(level: Any, name: str) -> Any:
    return level.get(name) if isinstance(level, dict) else None


def log_splits(planner: Planner) -> None:
    for data in {held.data.fingerprint: held.data for held in planner.materials.values()}.values():
        for name in SPLITS:
            if (split := data.metered(name)) is not None and data.info.period_s:
                log.info("%s: %s", name, split.described(data.info.period_s))
