"""The command that uses a trained model."""

import json
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from timecsl.api import models
from timecsl.cli.arguments import ForceOption, JsonOption, MethodOption, RunArgument, data_keys
from timecsl.errors import IncompleteError


class By(StrEnum):
    DAY = "day"
    MONTH = "month"


def disaggregate(
    run: RunArgument,
    file: Annotated[
        Path, Argument(metavar="FILE", help="A meter's export, or a folder of one for each home.")
    ],
    overrides: Annotated[
        list[str] | None, Argument(metavar="[data.KEY=VALUE]...", help="How to read it.")
    ] = None,
    html: Annotated[Path | None, Option(help="A one-page summary to write.")] = None,
    by: Annotated[By | None, Option(help="Also print each day or month.")] = None,
    tariff: Annotated[
        str | None, Option(help="The price of a kWh, then any other times: '0.28,23:30-05:30=0.08,sun=0.14'.")
    ] = None,
    standing_charge: Annotated[float, Option(help="The price of a day.")] = 0.0,
    currency: Annotated[str, Option(help="A sign or a code to print with costs.")] = "",
    adapt: Annotated[
        bool, Option("--adapt", help="First tune the model on this home's mains, for a minute or two.")
    ] = False,
    save_adapted: Annotated[
        Path | None, Option(help="Adapt, and save the model in this new folder, to give as RUN next time.")
    ] = None,
    as_json: JsonOption = False,
    out: Annotated[
        Path | None, Option(help="A .csv, .csv.gz or .parquet of watts per appliance to write.")
    ] = None,
    plot: Annotated[Path | None, Option(help="A .png, .pdf or .svg to draw.")] = None,
    force: ForceOption = False,
    overlap: Annotated[int | None, Option(help="Windows blended at each step. Default: the model's.")] = None,
    method: MethodOption = None,
) -> None:
    """Split a meter file into appliances, and print the energy, runs and cost of each."""
    summary = models.energy_use(
        run,
        file,
        tariff=tariff,
        standing_charge=standing_charge,
        currency=currency,
        adapt=adapt,
        save_adapted=save_adapted,
        html=html,
        out=out,
        plot=plot,
        force=force,
        overlap=overlap,
        method=method,
        **data_keys(overrides),
    )

    from timecsl.household.text import render

    print(json.dumps(summary, indent=1) if as_json else render(summary, by))
    if failed := summary.get("failed"):
        raise IncompleteError(f"{len(failed)} home(s) have no figures: {', '.join(failed)}.")
