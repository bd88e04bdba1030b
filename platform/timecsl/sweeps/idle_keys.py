"""Keys that cannot act on a run. It stores them at their defaults, so that they never tell two runs apart."""

import logging
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from timecsl.config import RunConfig
from timecsl.data.batch import DataInfo, Needs
from timecsl.data.catalog import SCENARIO_APPLIANCES
from timecsl.data.config import LIBRARY_KEYS, DataConfig
from timecsl.data.dataset import Dataset
from timecsl.data.factor_options import FactorOptions
from timecsl.data.factors.mixed_vectors import keys_read
from timecsl.data.power.sampler import WITH_CURVES, can_remix
from timecsl.data.power.synthetic import SYNTHETIC_SETS
from timecsl.data.read_options import ReadOptions
from timecsl.data.sampling_config import SamplingConfig
from timecsl.errors import ConfigError
from timecsl.sweeps.config import Point
from timecsl.sweeps.method_checks import Traits

log = logging.getLogger(__name__)

_DATA = ("data.name", "data.path")
_METHOD = ("method.name", "supervision")
# A spec that sets these for the simulator should still take other data, so they are only warned of.
_ONLY_WARNED_OF = ("data.simulated_houses", "data.simulated_days", "data.window")


class Idle(NamedTuple):
    reason: str
    causes: tuple[str, ...]  # the keys that make it so


def idle_keys(config: RunConfig, data: Dataset, traits: Traits) -> dict[str, Idle]:
    """Every key of a run that has no effect on it, whatever its value."""
    method = f"{config.method_name} under supervision={config.supervision}"
    idle = _library_keys(data) | _data_keys(config.data, data.info)
    idle |= _sampling_keys(config, data.info, traits.needs)
    if not config.data.varied_homes:
        idle |= _each("sampling", ["recorded"], "there are no data.varied_homes", "data.varied_homes")
    else:
        idle.pop("data.seed", None)
    if "sampling.gain" in idle:  # nothing is remixed
        idle |= dict.fromkeys(LIBRARY_KEYS, idle["sampling.gain"])
    return idle | dict.fromkeys(traits.idle, Idle(f"{method} does not use it here", _METHOD + _DATA))


def _each(group: str, names: Iterable[str], reason: str, *causes: str) -> dict[str, Idle]:
    return {f"{group}.{name}": Idle(reason, causes) for name in names}


def _library_keys(data: Dataset) -> dict[str, Idle]:
    library = data.library
    idle: dict[str, Idle] = {}
    if not (library and library.has_signatures):
        idle |= _each("sampling", ["library"], "data.signatures holds none of the appliances", *LIBRARY_KEYS)
    if not (library and library.has_rivals):
        idle |= _each("sampling", ["rivals"], "data.signatures holds no other plugs", *LIBRARY_KEYS)
    if not (library and library.has_backgrounds):
        idle |= _each("sampling", ["background"], "there are no data.backgrounds", *LIBRARY_KEYS)
    return idle


def _data_keys(data: DataConfig, info: DataInfo) -> dict[str, Idle]:
    unread = f"data.name={data.name} does not read it"
    if info.kind != "power":
        kitti = {"frame_gap", "validation_videos", "test_videos"}
        read = {"name", "path"} | (kitti if info.kind == "image" else keys_read(data.name))
        return _each("data", DataConfig.model_fields.keys() - read, unread, *_DATA)
    idle = _each("data", FactorOptions.model_fields, unread, *_DATA) | _correlation_keys(data)
    if data.is_simulated:
        for_files = ReadOptions.model_fields.keys() - {"appliances", "period_s"}
        for_files -= {"appliance_map"} if data.signatures else set()
        idle |= _each("data", for_files, "it says how to read files, and there is no data.path", *_DATA)
    else:
        idle |= _each("data", ("simulated_houses", "simulated_days"), "this data is not simulated", *_DATA)
    if data.name == "files":
        idle |= _each("data", ("noise_w", "seed"), unread, *_DATA)
    elif data.name in SYNTHETIC_SETS and not data.is_simulated and data.noise_w == 0:
        idle |= _each("data", ["seed"], "nothing in this data is random", *_DATA, "data.noise_w")
    for split in ("validation", "test"):
        for key in (f"{split}_houses", split):
            if getattr(data, key):
                idle |= _each("data", [f"{split}_share"], f"data.{key} is set", f"data.{key}", "folds")
    return idle


def _correlation_keys(data: DataConfig) -> dict[str, Idle]:
    causes, details = ("data.sigma", "data.correlation"), ["alpha", "correlation_seed"]
    if data.correlation == "none":
        return _each("data", ["sigma", *details], "data.correlation is none", *causes)
    if math.isinf(data.sigma):
        # Some scenarios also add their appliances to the data.
        details += [] if data.correlation in SCENARIO_APPLIANCES else ["correlation"]
        return _each("data", details, "data.sigma is inf, which ties nothing", *causes)
    if data.correlation != "random-pair":
        return _each("data", ["correlation_seed"], "data.correlation is not random-pair", *causes)
    return {}


def _sampling_keys(config: RunConfig, info: DataInfo, needs: Needs) -> dict[str, Idle]:
    method = f"{config.method_name} under supervision={config.supervision}"
    idle: dict[str, Idle] = {}
    remixing = SamplingConfig.model_fields.keys() - {"share"}
    if needs.partner != "shared":
        idle |= _each("sampling", ["share"], f"{method} draws no pairs that share sources", *_METHOD)
    else:
        idle |= _each("sampling", ["apparent"], "a pair's windows are exact sums of their sources", *_METHOD)
    if needs.partner != "view":
        idle["views"] = Idle(f"{method} does not contrast two views", _METHOD)
    if info.kind != "power":
        reason = f"{info.kind} data is neither remixed nor augmented"
        return (
            idle
            | _each("sampling", remixing, reason, *_DATA)
            | dict.fromkeys(("augment", "views"), Idle(reason, _DATA))
        )
    if config.supervision not in WITH_CURVES:
        reason = f"remixing needs the curves that supervision={config.supervision} hides"
        return idle | _each("sampling", remixing, reason, *_METHOD)
    if not can_remix(config.supervision, needs):
        return idle | _each("sampling", remixing, f"{method} takes real windows only", *_METHOD)
    if config.sampling.remix == 0 and needs.partner != "shared":
        reason = "it acts on remixed windows, and sampling.remix is 0"
        return idle | _each("sampling", remixing - {"remix"}, reason, "sampling.remix", *_METHOD)
    if not info.has_rest:
        return idle | _each("sampling", ["distractors"], "this data has no unmetered rest", *_DATA)
    return idle


def value_of(config: RunConfig, key: str) -> Any:
    group, _, name = key.partition(".")
    found = getattr(config, group)
    if group == "method" and name:
        return found.get(name, {})  # an empty mapping has no dotted key
    return getattr(found, name) if name else found


def with_values(config: RunConfig, values: dict[str, Any]) -> RunConfig:
    """A copy with other values, which are not validated, for keys such as `augment` and `train.lr`."""
    for key, value in values.items():
        group, _, name = key.partition(".")
        if group == "method":
            value = config.method | {name: value}
        elif name:
            value = getattr(config, group).model_copy(update={name: value})
        config = config.model_copy(update={group: value})
    return config


class TypedKeys:
    """Follows the keys that the user gave through a sweep's runs, to refuse one that acts on none."""

    def __init__(self) -> None:
        self._acting: set[tuple[str | None, str]] = set()
        self._wasted: dict[tuple[str | None, str], tuple[Point, Idle]] = {}

    def note(self, point: Point, idle: dict[str, Idle], reset: Iterable[str]) -> None:
        """`reset` lists the idle keys that had another value than their default."""
        for typed, variant in point.typed.items():
            key = ".".join(typed.split(".")[:2])
            if key not in idle:
                self._acting.add((variant, key))
            elif key in reset:
                self._wasted.setdefault((variant, key), (point, idle[key]))

    def refuse_wasted(self) -> None:
        for (variant, key), (point, idle) in self._wasted.items():
            if (variant, key) in self._acting:
                continue
            place = "" if variant is None else f" in the variant {variant!r}"
            # Whoever runs a spec on other terms should not have to edit it first.
            is_outdated = key not in point.overridden and point.overridden.intersection(idle.causes)
            if not is_outdated and (key not in _ONLY_WARNED_OF or key in point.swept):
                raise ConfigError(f"{key} has no effect{place}: {idle.reason}. Remove it.")
            log.warning("%s is ignored%s: %s.", key, place, idle.reason)
