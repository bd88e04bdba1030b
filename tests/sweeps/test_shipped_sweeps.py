"""Every sweep in search_spaces/ expands to valid runs."""

from collections import defaultdict
from contextlib import suppress
from typing import get_args

import pytest

from public_houses import WRITERS, write_plugs
from support import ROOT
from timecsl.registry import find_method, installed_methods
from timecsl.schema import Size
from timecsl.spec import flatten, shipped_sweeps
from timecsl.storage.folder import Folder
from timecsl.sweeps.config import Spec
from timecsl.sweeps.planning import Planner, UnsuitableError
from timecsl.sweeps.search_space import random_samples
from timecsl.sweeps.terms import belongs_to_sweep

LITTLE_DATA = {"data.simulated_houses": 1, "data.simulated_days": 30}
STUDY_SETTINGS = {"decoders": 8, "augmentations": 12, "correlation": 5 * 5, "loss-terms": 10, "asha": 20}
STUDY_SETTINGS |= {"synthetic": 4 * 3 * 22, "redd": 22, "refit": 22, "ukdale": 22, "supervision": 8}


# A variant that is about the sampling is the thing compared.
COMPARES_SAMPLING = {"loss-terms"}


def is_comparison(name):
    return len({point.keys.get("method.name") for point in points(name, {})}) > 1


def assert_equal_terms(settings, name):
    """At each level of supervision, in each variant that holds several methods or else over all of them."""
    methods = defaultdict(set)
    for variant, config in settings:
        methods[variant].add(config.method_name)
    terms = defaultdict(set)
    for variant, config in settings:
        train, within = config.train, variant if len(methods[variant]) > 1 else None
        sampling = config.sampling.model_dump(exclude={"dropout"} if name in COMPARES_SAMPLING else None)
        used = (
            sampling,
            config.augment,
            train.steps,
            train.batch_size,
            train.validation_rows,
            train.patience,
        )
        terms[within, config.supervision, config.data.name if within else None].add(repr(used))
    assert all(len(found) == 1 for found in terms.values()), terms


def points(name, overrides):
    spec = Spec.read(name, {"seed": 0} | overrides)
    return list(spec.points(random_samples(spec.sweep.search)))


@pytest.mark.parametrize("name", shipped_sweeps())
def test_every_setting_has_its_data_and_model_at_a_tiny_budget(name, tmp_path, caplog):
    data = {"data.path": WRITERS[name](tmp_path)} if name in WRITERS else LITTLE_DATA
    if name == "europe":
        data = data | {"data.signatures": write_plugs(tmp_path / "plugs"), "data.varied_homes": 3}
        data["data.validation_share"] = 0.2
    planner = Planner(Folder.at(tmp_path / "runs"), "small")
    runs = planner.plan_all(points(name, {"size": "tiny", "train.steps": 2} | data))
    assert {(run.config.size, run.config.train.steps) for run in runs} == {("tiny", 2)}
    assert "is the same run as" not in caplog.text
    if is_comparison(name):
        assert_equal_terms([(run.swept.get("variant"), run.config) for run in runs], name)
    if name in STUDY_SETTINGS:
        assert len(runs) == STUDY_SETTINGS[name]
        assert Spec.read(name).sweep.seeds == (0, 1, 2, 3, 4)


@pytest.mark.parametrize("size", ["small", "full"])
@pytest.mark.parametrize("name", shipped_sweeps())
def test_every_key_is_valid_at_the_real_sizes_and_every_comparison_is_equal(name, size, tmp_path):
    planner, valid = Planner(Folder.at(tmp_path), size), []
    for point in points(name, {}):
        with suppress(UnsuitableError):
            valid.append((point.variant, planner.resolve(point.keys)[0]))
    assert len(valid) == STUDY_SETTINGS[name] if name in STUDY_SETTINGS else valid
    if is_comparison(name):
        assert_equal_terms(valid, name)


def test_every_comparison_tunes():
    compared = filter(is_comparison, shipped_sweeps())
    assert [name for name in compared if not Spec.read(name).sweep.tune.enabled] == []


@pytest.mark.parametrize("name", installed_methods())
def test_no_shipped_method_asks_for_terms_of_its_own(name):
    method = find_method(name)
    presets = (method.defaults(size, level) for size in get_args(Size) for level in method.supervisions)
    assert [key for preset in presets for key in flatten(preset) if belongs_to_sweep(key)] == []


def test_the_manual_lists_every_shipped_sweep():
    page = (ROOT / "docs/report.md").read_text()
    assert [name for name in shipped_sweeps() if f"| `{name}` |" not in page] == []
