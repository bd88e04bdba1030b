"""A method, built and tried on one batch, so that its author's mistakes show before anything trains."""

import inspect
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from timecsl.config import RunConfig
from timecsl.data.batch import Batch, Needs
from timecsl.data.dataset import Dataset
from timecsl.errors import ConfigError, TimeCSLError, suggestion
from timecsl.method import Method
from timecsl.trained.saved import build_method

ROWS = 6


class Traits(NamedTuple):
    needs: Needs
    idle: tuple[str, ...]  # `method.*` and `train.*` keys that it does not use


def check_method(method_class: type[Method], config: RunConfig, data: Dataset) -> Traits:
    """Raise a ConfigError that names the line, if the method cannot be built or returns the wrong thing."""
    with blamed_on(method_class, config.method_name):
        method = build_method(method_class, config, data.info)
        needs, weights = method.needs(), method.weights()
        unused, idle = list(method.idle_keys()), _idle_optimiser_keys(method, config)
    trial = _Trial(method, config.method_name)
    idle += trial.idle_method_keys(unused)
    data.check(config, needs)
    batch = data.sampler("validation", config, needs, torch.device("cpu")).draw(ROWS, torch.Generator())
    with torch.random.fork_rng(devices=[]):
        try:
            terms = method.loss(batch)
        except (Exception, SystemExit):
            # It may need a GPU. If it fails there too, its run does so at once, and keeps the traceback.
            with suppress(_CallError):
                trial.check_abilities(batch)
        else:
            trial.check_loss(terms, weights)
            trial.check_abilities(batch)
    return Traits(needs, tuple(idle))


class _CallError(ConfigError):
    """The method's own code raised."""


@contextmanager
def blamed_on(method: type[Method], name: str) -> Iterator[None]:
    """Turn an exception in a method's code into one line that says where."""
    try:
        yield
    except TimeCSLError:
        raise
    except (Exception, SystemExit) as error:
        own = (member for base in _own_classes(method) for member in vars(base).values())
        files = {code.co_filename for member in own if (code := _code(member))}
        frames = traceback.extract_tb(error.__traceback__)
        frame = [frame for frame in frames if frame.filename in files][-1:] or frames[-1:]
        place = f"{Path(frame[0].filename).name}, line {frame[0].lineno}"
        cause = str(error).strip().partition("\n")[0]
        raise _CallError(
            f"{name} ({place}): {frame[0].name} raised {type(error).__name__}: {cause}"
        ) from error


def _own_classes(method: type[Method]) -> list[type]:
    return [base for base in method.__mro__ if base not in Method.__mro__]


def _code(member: Any) -> Any:
    return getattr(inspect.unwrap(getattr(member, "__func__", member)), "__code__", None)


class _IdleOptimiser(torch.optim.Optimizer):
    """It never steps. A real one imports torch's compiler, which takes over a second."""

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        self.param_groups.append(self.defaults | param_group)


def _idle_optimiser_keys(method: Method, config: RunConfig) -> list[str]:
    kinds: set[str | None] = set()

    def build(
        parameters: Iterable[Tensor], *, kind: str | None = None, lr_scale: float = 1.0
    ) -> torch.optim.Optimizer:
        kinds.add(kind)
        return _IdleOptimiser(parameters, {"lr": config.train.lr, "weight_decay": config.train.weight_decay})

    if method.offers("optimisers"):
        method.optimisers(build)
    else:
        kinds.add(None)
    used = {kind or config.train.optimiser for kind in kinds}
    acts = {
        "optimiser": None in kinds,
        "lr": used,
        "weight_decay": used,
        "beta1": used - {"muon"},
        "beta2": used - {"muon", "sgd"},
    }
    return [f"train.{name}" for name, is_used in acts.items() if not is_used]


class _Trial:
    def __init__(self, method: Method, name: str) -> None:
        self.method = method
        self.name = name

    def idle_method_keys(self, names: list[str]) -> list[str]:
        """Those that have a default to be stored at."""
        fields = self.method.Config.model_fields
        for name in names:
            if name not in fields:
                raise self._fault("idle_keys", f"names {name!r}, which is no field of its Config", name)
        return [f"method.{name}" for name in names if not fields[name].is_required()]

    def check_loss(self, terms: Any, weights: Any) -> None:
        if not isinstance(terms, dict) or not terms:
            raise self._fault("loss", f"should return a dict of named terms, not {_described(terms)}")
        for name, term in terms.items():
            if not isinstance(term, Tensor) or term.ndim:
                raise self._fault("loss", f"gives {name!r} as {_described(term)}, not a scalar tensor", name)
        if not any(term.requires_grad for term in terms.values()):
            raise self._fault("loss", "has no term with a gradient")
        if not isinstance(weights, dict):
            raise self._fault("weights", f"should return a dict, not {_described(weights)}")
        for name in weights:
            if name not in terms:
                hint = suggestion(str(name), list(map(str, terms))).rstrip(".")
                raise self._fault("weights", f"names {name!r}, which is no term of loss(). {hint}", name)

    @torch.no_grad()
    def check_abilities(self, batch: Batch) -> None:
        method, info = self.method.eval(), self.method.data
        is_power = info.kind == "power"
        part = info.shape[-1:] if is_power else info.shape
        curves = f"(B, n ≥ {len(info.sources)}, {info.shape[-1]})"

        def are_curves(shape: torch.Size) -> bool:
            return shape[2:] == part and shape[1] >= len(info.sources)

        if is_power and method.offers("separate"):
            self._output("separate", [batch.x], curves, are_curves)
        if is_power and method.offers("slot_curves"):
            self._output("slot_curves", [batch.x], curves, are_curves)
        if not method.offers("encode"):
            return
        given = [batch.x, batch.aux]
        codes = self._output("encode", given, "(B, D) or (B, n, d)", lambda shape: len(shape) in (2, 3))
        if method.offers("posterior_std"):
            self._output("posterior_std", given, "the shape of encode()", lambda shape: shape == codes.shape)
        if method.offers("decode"):
            parts = f"(B, P, {', '.join(map(str, part))})"
            self._output("decode", [codes], parts, lambda shape: shape[2:] in (part, info.shape))

    def _output(self, ability: str, given: list, wanted: str, fits: Callable[[torch.Size], bool]) -> Tensor:
        with blamed_on(type(self.method), self.name):
            found = getattr(self.method, ability)(*given)
        if not (isinstance(found, Tensor) and found.shape[:1] == (ROWS,) and fits(found.shape)):
            raise self._fault(ability, f"returns {_described(found)} for B = {ROWS} rows, not {wanted}")
        return found

    def _fault(self, function: str, what: str, word: object = None) -> ConfigError:
        """Point at the line that spells `word`, or else at the function's last `return`."""
        code = _code(getattr(type(self.method), function))
        line = code.co_firstlineno
        with suppress(OSError):  # code that was typed at a prompt has no source
            lines = list(enumerate(*inspect.getsourcelines(code)))
            spelt = [number for number, text in lines if f'"{word}"' in text or f"'{word}'" in text]
            line = (spelt or [number for number, text in lines if "return " in text] or [line])[-1]
        ending = "" if what.endswith("?") else "."
        place = f"{Path(code.co_filename).name}, line {line}"
        return ConfigError(f"{self.name} ({place}): {function}() {what}{ending}")


def _described(value: Any) -> str:
    return f"shape {tuple(value.shape)}" if isinstance(value, Tensor) else f"a {type(value).__name__}"
