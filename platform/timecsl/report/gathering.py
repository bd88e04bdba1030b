"""The runs of one or more sweeps, gathered into settings whose keys tell them apart."""

from collections import Counter
from collections.abc import Hashable, Sequence
from math import comb
from typing import Any

from timecsl.metrics.catalog import GROUPS
from timecsl.report.results import FOLD, TRAINED_WITHOUT, SweepResults, borrowed_slot_scores, mixes_layouts
from timecsl.report.setting import HOUSES, TRAINING_FACTS, Setting, StoredRun, grouped, means
from timecsl.spec import flatten

SWEEP = "sweep"
SPLIT = "evaluate.split"
REPEATS = ("seed", FOLD, TRAINED_WITHOUT)


def gather(sweeps: Sequence[SweepResults]) -> list[Setting]:
    """Seeds of one configuration that were scored alike join, whichever sweep holds them."""
    runs = [StoredRun(results, entry) for results in sweeps for entry in results.entries.values()]
    mixed = mixes_layouts(run.scores for run in runs)
    floors = {id(results): results.floors() for results in sweeps}
    settings = []
    for alike in grouped(runs, _setting_id):
        copies = grouped(alike, lambda run: run.entry.run_id)
        own = [max(same, key=lambda run: run.status == "done") for same in copies]
        keys = {k: v for k, v in own[0].entry.columns.items() if k not in ("method.name", *REPEATS)}
        setting = Setting(own, keys)
        setting.add((run.fold, run.seed, _values(run)) for run in own if run.outcome)
        setting.add(_seed_pairs(alike))
        by_fold = grouped(setting.scored, lambda run: run.fold)
        setting.floor = means(floors[id(run.results)].get(run.entry.run_id, {}) for run, *_ in by_fold)
        for column in borrowed_slot_scores(setting.scored[0].scores) if mixed and setting.scored else ():
            setting.values.pop(column, None)
            setting.floor.pop(column, None)
        settings.append(setting)
    if len(sweeps) > 1:
        _complete_keys(settings, sweeps)
    return settings


def condition_id(setting: Setting) -> Hashable:
    """Shared by settings that are scored on the same rows."""
    return frozenset(run.entry.condition_id for run in setting.runs), setting.runs[0].results.split


def sweep_names(sweeps: Sequence[SweepResults]) -> list[str]:
    """Each folder's name, or its whole path where two share one."""
    names = [results.folder.name for results in sweeps]
    return names if len(set(names)) == len(names) else [str(results.folder) for results in sweeps]


def _setting_id(run: StoredRun) -> Hashable:
    if run.fold is None:
        return run.entry.setting_id, run.results.scores_key
    return id(run.results), repr([item for item in run.entry.columns.items() if item[0] not in REPEATS])


def _values(run: StoredRun) -> dict[str, Any]:
    has_trained = run.status in ("done", "unscored", "pruned")
    return {name: getattr(run.outcome, name) for name in TRAINING_FACTS if has_trained} | run.scores.values


def _seed_pairs(runs: list[StoredRun]) -> list[tuple[Any, Hashable, dict[str, Any]]]:
    return [
        (seeds[0].fold, (pair["seed_a"], pair["seed_b"]), {name: pair.get(name) for name in GROUPS["seeds"]})
        for seeds in grouped(runs, lambda run: (id(run.results), run.entry.setting_id))
        for pair in seeds[0].results.pairs_of([run.entry for run in seeds])
    ]


def _complete_keys(settings: list[Setting], sweeps: Sequence[SweepResults]) -> None:
    """What one sweep varied, another held fixed. And sweeps may differ in what none of them varied."""
    configs = [flatten(setting.record.get("config", {})) for setting in settings]
    for config, setting in zip(configs, settings, strict=True):
        config[SPLIT] = setting.runs[0].results.split
        if setting.unit == HOUSES:  # they differ from fold to fold
            config |= {key: "each in turn" for key in config if key.endswith("_houses")}
    wanted = [key for setting in settings for key in setting.keys]
    wanted += _telling_data_keys(configs, list(map(condition_id, settings)), wanted)
    for config, setting in zip(configs, settings, strict=True):
        known = {key: value for key, value in config.items() if key not in setting.runs[0].entry.tuned}
        known |= setting.keys
        setting.keys = {
            key: known[key] for key in wanted if known.get(key) is not None or key in setting.keys
        }
    if len({setting.apart_from() for setting in settings}) < len(settings):
        names = dict(zip(map(id, sweeps), sweep_names(sweeps), strict=True))
        for setting in settings:
            setting.keys[SWEEP] = names[id(setting.runs[0].results)]


def _telling_data_keys(
    configs: list[dict[str, Any]], conditions: list[Hashable], swept: list[str]
) -> list[str]:
    """As few keys as tell the blocks of different data apart, beside those that are swept."""

    def confusions(keys: list[str]) -> int:
        titles = (repr([config.get(key) for key in keys]) for config in configs)
        blocks = Counter(title for title, _ in set(zip(titles, conditions, strict=True)))
        return sum(comb(count, 2) for count in blocks.values())

    described = [key for config in configs for key in config if key.startswith("data.")]
    # `evaluate` writes these out even where it leaves them as they were.
    described.sort(key=lambda key: key.startswith(("data.thresholds_w", "data.appliances")))
    keys = [key for key in dict.fromkeys(swept) if key.startswith("data.")]
    for key in dict.fromkeys([SPLIT, "data.name", "data.path", "data.seed", "data.test_houses", *described]):
        if confusions([*keys, key]) < confusions(keys):
            keys.append(key)
    return keys
