"""The command line: it parses, calls the Python API and prints. Imports wait, so that help is quick."""

import json
import logging
import os
import signal
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from timecsl import cluster_cli
from timecsl.errors import ConfigError, IncompleteError, TimeCSLError
from timecsl.spec import nest, parse_overrides

app = typer.Typer(
    help="Train, score and use TimeCSL: energy disaggregation with one latent slot per appliance.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

SpecArgument = Annotated[str, Argument(metavar="SPEC", help="A YAML file or a shipped sweep's name.")]
RunArgument = Annotated[str, Argument(metavar="RUN", help="A finished run's folder.")]
Overrides = Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Keys to override.")]
MethodOption = Annotated[str | None, Option(help="The run's class as FILE.py:CLASS, if it is not installed.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]


@app.command()
def sweep(
    spec: SpecArgument,
    overrides: Overrides = None,
    out: Annotated[str | None, Option(help="A folder or s3:// address. Default: runs/SPEC.")] = None,
    address: Annotated[str | None, Option(help="A Ray cluster to join. Default: start one here.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check and list the runs; train nothing.")] = False,
) -> None:
    """Train and score every run of a spec. Running it again resumes."""
    from timecsl import api

    keys, out = parse_overrides(overrides or []), out or f"runs/{Path(spec).stem}"
    if dry_run:
        print("\n".join(api.plan(spec, keys, out=out)))
        return
    try:
        api.sweep(spec, keys, out=out, address=address)
    except IncompleteError:
        _print_sweep(out)
        raise
    _print_sweep(out)


def _print_sweep(out: str) -> None:
    from timecsl.results import SweepResults
    from timecsl.summary import sweep_summary

    results = SweepResults.read(out)
    print(sweep_summary(results))
    print("\nMean ± sd over seeds. Indented rows give the scale, and report.html explains each score.")
    print(f"report.html, results.csv, the runs and TensorBoard logs are in {results.folder}")


@app.command()
def report(
    folder: Annotated[str, Argument(metavar="DIR", help="A sweep's folder or s3:// address.")],
    pdf: Annotated[bool, Option("--pdf", help="Save the figures as PDF too.")] = False,
    show: Annotated[
        list[str] | None, Option(help="Settings to draw, such as timecsl,data.sigma=0.3. Repeat it for more.")
    ] = None,
) -> None:
    """Write a sweep's report.html, with tables as Markdown and LaTeX. The sweep may be unfinished."""
    from timecsl import api

    page = api.write_report(folder, pdf=pdf, show=show or ())
    print(f"{page}\nThe tables as Markdown and LaTeX, and the figures, are beside it in report/.")


@app.command()
def train(
    arguments: Annotated[list[str] | None, Argument(metavar="[SPEC] [KEY=VALUE]...")] = None,
    out: Annotated[str, Option(help="The run's folder.")] = "runs/run",
) -> None:
    """Train and score one run. Running it again resumes."""
    from timecsl.store import Folder
    from timecsl.sweep_config import Spec

    arguments = list(arguments or [])
    source = (
        arguments.pop(0) if arguments and ("=" not in arguments[0] or Path(arguments[0]).is_file()) else None
    )
    spec = Spec.read(source, parse_overrides(arguments))

    from timecsl.lone_run import train_one

    run, materials, scores = train_one(spec, Folder.at(out), show_progress=True)
    _print_scores(scores, materials.data, run.config, spec.sweep.evaluate)
    print(f"\nThe model and metrics.json are in {run.folder}")


@app.command()
def evaluate(
    run: RunArgument, overrides: Overrides = None, method: MethodOption = None, as_json: JsonOption = False
) -> None:
    """Score a finished run again, or on other data."""
    from timecsl.rescoring import rescore

    scores, *context = rescore(run, parse_overrides(overrides or []), method)
    _print_json(scores) if as_json else _print_scores(scores, *context)


def _print_scores(scores: Any, data: Any = None, run: Any = None, config: Any = None) -> None:
    from timecsl.summary import scores_summary

    references = {}
    if data is not None:
        from timecsl.scoring import score_constant_predictors

        references = score_constant_predictors(data, run, config)
    print(scores_summary(scores, references))


def _print_json(scores: Any) -> None:
    print(json.dumps(scores.values, indent=1))
    for name, reason in scores.reasons.items():
        print(f"{name} is undefined: {reason}", file=sys.stderr)


@app.command()
def disaggregate(
    run: RunArgument,
    file: Annotated[Path, Argument(metavar="FILE", help="Time and the whole house's power.")],
    overrides: Annotated[
        list[str] | None, Argument(metavar="[data.KEY=VALUE]...", help="How to read it.")
    ] = None,
    out: Annotated[Path | None, Option(help="CSV to write: time, then watts per appliance.")] = None,
    plot: Annotated[Path | None, Option(help="A .png, .pdf or .svg to draw.")] = None,
    overlap: Annotated[int, Option(help="Windows blended at each step.")] = 4,
    method: MethodOption = None,
) -> None:
    """Split a meter file into appliances, and print the energy of each."""
    options = _data_keys(overrides)
    if not file.exists():
        raise ConfigError(f"No file {file}.")
    if out is not None and out.exists() and out.samefile(file):
        raise ConfigError(f"--out is the meter file itself, {file}. Choose another name.")

    from timecsl import api
    from timecsl.disaggregation import energy_summary, write_power

    if plot is not None:
        from timecsl import figures

        figures.require_image_format(plot)
    model = api.load(run, method=method)
    power_w = model.disaggregate(file, overlap, **options)
    assert model.info.period_s is not None
    if out is not None:
        write_power(power_w, out)
    if plot is not None:
        figures.save_meter_plot(power_w, model.info.period_s, plot)
    print(energy_summary(power_w, model.info.period_s))


@app.command()
def inspect(
    path: Annotated[str, Argument(metavar="PATH", help="A table, a folder of houses or a public data set.")],
    overrides: Annotated[list[str] | None, Argument(metavar="[data.KEY=VALUE]...")] = None,
    as_json: JsonOption = False,
) -> None:
    """Show what a data set holds, and what looks wrong with it."""
    from timecsl.data import inspection
    from timecsl.data.config import DataConfig
    from timecsl.validation_messages import checked

    summary = inspection.inspect(path, checked(DataConfig, _data_keys(overrides), "data."))
    print(json.dumps(summary, indent=1) if as_json else inspection.render(summary))


def _data_keys(overrides: list[str] | None) -> dict[str, Any]:
    keys = parse_overrides(overrides or [])
    return nest({key if key.startswith("data.") else f"data.{key}": v for key, v in keys.items()}).get(
        "data", {}
    )


@app.command()
def score(
    file: Annotated[Path, Argument(metavar="FILE.npz", help="`codes`, with `factors` or `curves`.")],
    curves: Annotated[Path | None, Option(help="Another .npz that holds the `curves`.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Score anyone's codes, with neither Ray nor a checkpoint."""
    from timecsl.metrics import score_file

    scores = score_file(file, curves)
    _print_json(scores) if as_json else _print_scores(scores)


@app.command()
def methods() -> None:
    """List the installed methods."""
    from timecsl.registry import find_method, installed_methods
    from timecsl.text_table import aligned

    rows = [["name", "supervision", "data", "what it is"]]
    for name in sorted(installed_methods()):
        method = find_method(name)
        summary = (method.__doc__ or "").strip().partition("\n")[0]
        rows.append([name, ", ".join(method.supervisions), ", ".join(method.data_kinds), summary])
    print("\n".join(aligned(rows, left=4)))


cluster_cli.register(app)


def main() -> None:
    # Torch's threads spin while they wait for each other, which all but stops training on a busy machine.
    os.environ.setdefault("GOMP_SPINCOUNT", "30000")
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
