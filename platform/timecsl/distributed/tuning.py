"""Running trials under Ray Tune, with its defaults that lose work or mislead turned off."""

import logging
import signal
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import TrialScheduler

from timecsl.distributed.search import TrialSource
from timecsl.distributed.session import environment
from timecsl.distributed.trial import PackTrial

log = logging.getLogger(__name__)

RESTARTS = 2
QUIET_WAIT_S = 120

TUNE_ENVIRONMENT = {
    "RAY_AIR_NEW_OUTPUT": "0",  # the new output prints a banner even when asked for silence
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",  # each run writes its own events
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # Tune's would end an interrupted sweep as if it had succeeded
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_WARN_EXCESSIVE_EXPERIMENT_CHECKPOINT_SYNC_THRESHOLD_S": "0",
    "TUNE_WARN_THRESHOLD_S": "600",
}


@contextmanager
def on_stop_signals(handler: Callable[..., Any]) -> Iterator[None]:
    """Call `handler` on Ctrl-C and on TERM, which is how jobs and schedulers stop a process."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, handler) for number in numbers}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)


class _Stop(tune.Stopper):
    """Lets Tune release its actors first; a second signal does not wait."""

    requested = False

    def request(self, *_: object) -> None:
        if self.requested:
            raise KeyboardInterrupt
        self.requested = True

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self.requested


class TrialListener(tune.Callback):
    def __init__(self, on_result: Callable[[dict], None], on_end: Callable[[Trial], None]) -> None:
        self.on_result = on_result
        self.on_end = on_end
        self.stop = _Stop()
        self._last_seen_running = time.monotonic()
        self.error: Exception | None = None

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict, **_: Any
    ) -> None:
        self._last_seen_running = time.monotonic()
        self._guarded(self.on_result, result)

    def on_trial_complete(self, iteration: int, trials: list[Trial], trial: Trial, **_: Any) -> None:
        if not self.stop.requested:
            self._guarded(self.on_end, trial)

    on_trial_error = on_trial_complete

    def on_step_end(self, iteration: int, trials: list[Trial], **_: Any) -> None:
        if time.monotonic() - self._last_seen_running > QUIET_WAIT_S:
            if not any(trial.status == Trial.RUNNING for trial in trials):
                log.warning("No run is training: waiting for a node with room. `ray status` says why.")
            self._last_seen_running = time.monotonic()

    def _guarded(self, function: Callable[[Any], None], argument: Any) -> None:
        # Tune would blame a good trial for an exception in a callback.
        try:
            function(argument)
        except Exception as error:
            self.error, self.stop.requested = error, True

    def __getstate__(self) -> dict[str, Any]:
        return {}


def run_trials(
    source: TrialSource, scheduler: TrialScheduler | None, listener: TrialListener, at_once: int
) -> None:
    logger = logging.getLogger("ray.tune")
    level = logger.level
    logger.setLevel(logging.CRITICAL)  # every failure is reported once, with its run, at the end
    with (
        tempfile.TemporaryDirectory(prefix="timecsl-tune-") as scratch,
        environment(TUNE_ENVIRONMENT),
        on_stop_signals(listener.stop.request),
    ):
        try:
            tune.Tuner(
                PackTrial,
                tune_config=tune.TuneConfig(
                    search_alg=source,
                    scheduler=scheduler,
                    num_samples=-1,
                    max_concurrent_trials=at_once,
                    reuse_actors=True,
                    trial_dirname_creator=lambda trial: trial.trial_id,
                ),
                run_config=tune.RunConfig(
                    name="sweep",
                    storage_path=scratch,
                    verbose=0,
                    callbacks=[listener],
                    stop=listener.stop,
                    failure_config=tune.FailureConfig(max_failures=RESTARTS),
                    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                ),
            ).fit()
        finally:
            logger.setLevel(level)
    if listener.error is not None:
        raise listener.error
    if listener.stop.requested:
        raise KeyboardInterrupt
