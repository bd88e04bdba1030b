"""The command line: it parses, calls the Python API and prints. Imports wait, so that help is quick."""

import functools
import logging
import signal
import sys
from collections.abc import Callable
from typing import Any

import typer

from timecsl.cli import clusters, data, experiments, models, results
from timecsl.display.terminal import guard_standard_streams
from timecsl.errors import TimeCSLError
from timecsl.source.importing import collect_rarely


def _never_left_early(command: Callable[..., None]) -> Callable[..., None]:
    """A user's method or metric that calls `sys.exit(0)` must not pass for a command that succeeded."""

    @functools.wraps(command)
    def guarded(*arguments: Any, **options: Any) -> None:
        try:
            command(*arguments, **options)
        except SystemExit as error:
            from timecsl.run import Outcome

            raise TimeCSLError(f"Stopped before the end by {Outcome.from_error(error).reason}.") from error

    return guarded


app = typer.Typer(
    help="Train, score and use TimeCSL: energy disaggregation with one latent slot per appliance.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    experiments.sweep,
    results.report,
    experiments.train,
    results.evaluate,
    models.disaggregate,
    data.inspect,
    results.score,
    experiments.methods,
    clusters.submit,
):
    app.command()(_never_left_early(command))
app.add_typer(clusters.job_app, name="job")
app.add_typer(clusters.cluster_app, name="cluster")


def main() -> None:
    collect_rarely()
    guard_standard_streams()
    handler = logging.StreamHandler()
    logger = logging.getLogger("timecsl")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="timecsl")
    except TimeCSLError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(1)
