"""Using a trained model."""

import os
from typing import TYPE_CHECKING, Any

from timecsl.api.arguments import Location
from timecsl.errors import ConfigError
from timecsl.trained.outputs import checked_outputs, write_output

if TYPE_CHECKING:
    import pandas as pd

    from timecsl.data.readers.layouts import Source
    from timecsl.household.stream import Stream
    from timecsl.registry import MethodReference
    from timecsl.trained.model import Model


def load(run: Location, *, method: "MethodReference | None" = None, device: str = "cpu") -> "Model":
    """Load a finished run, without Ray. Nothing in its folder is executed.

    Args:
        run: A finished run's folder, or `europe`, the model that comes with the package.
        method: The run's class, if it is not an installed method.
        device: Where to predict, such as `cuda`.

    Example:
        >>> timecsl.load("europe").disaggregate("meter.csv")
    """
    from timecsl.trained.saved import load_model

    return load_model(run, method, device)


def adapt(
    run: "Location | Model",
    meter: "Source",
    *,
    out: Location | None = None,
    method: "MethodReference | None" = None,
    **read_options: Any,
) -> "Model":
    """Tune a model on one home's mains, without sub-meters. The result suits that home alone.

    Args:
        run: As for `load`, or a loaded model, which is left as it is.
        meter: A file, a DataFrame or a Series, of at least 14 days.
        out: A new folder to save the result in, which `load` and the commands accept as a run.
        method, read_options: As for `disaggregate`.

    Example:
        >>> timecsl.adapt("europe", "meter.csv", out="my-home").disaggregate("meter.csv")
    """
    return _adapted(_model(run, method), meter, out, read_options)


def disaggregate(
    run: Location,
    meter: "Source",
    *,
    out: Location | None = None,
    plot: Location | None = None,
    force: bool = False,
    overlap: int | None = None,
    method: "MethodReference | None" = None,
    **read_options: Any,
) -> "pd.DataFrame":
    """Split a meter into watts per appliance and the rest. `attrs["period_s"]` is the length of a row.

    Args:
        run, method: As for `load`.
        meter: A file, a DataFrame or a Series.
        out: A table to write: .csv, .tsv, .csv.gz or .parquet.
        plot: A .png, .pdf or .svg to draw.
        force: Write over what is at `out` or `plot` already. The meter itself is never written to.
        overlap: Windows blended at each step. Default: 4, or what a shipped model was tested with.
        read_options: `data` keys that say how to read the meter, such as `unit="kW"`.

    Example:
        >>> timecsl.disaggregate("runs/mine", "meter.csv", out="appliances.csv")
    """
    files = _Files(meter, force, out=out, plot=plot)
    power_w = load(run, method=method).disaggregate(meter, overlap, **read_options)
    files.write(power_w)
    return power_w


def energy_use(
    run: "Location | Model",
    meters: "Source",
    *,
    tariff: str | float | None = None,
    standing_charge: float = 0.0,
    currency: str = "",
    adapt: bool = False,
    save_adapted: Location | None = None,
    html: Location | None = None,
    out: Location | None = None,
    plot: Location | None = None,
    force: bool = False,
    overlap: int | None = None,
    method: "MethodReference | None" = None,
    **read_options: Any,
) -> dict[str, Any]:
    """Give each appliance's energy, runs and cost: in all, by month and by day.

    Many homes come under `homes`, by name. Those that could not be read are under `failed`, with the cause.

    Args:
        run: As for `load`, or a loaded model.
        meters: One home's meter, a long table of many, or a folder with a file for each.
        tariff: The price of a kWh, then any other times: `"0.28, 23:30-05:30=0.08, sat-sun=0.14"`.
        standing_charge: The price of a day.
        currency: A sign or a code to print with costs.
        adapt: Tune the model on this home's mains first, as `timecsl.adapt` does.
        save_adapted: Adapt, and save the result in this new folder.
        html: A page to write.
        out, plot, force, overlap, method, read_options: As for `disaggregate`.

    Example:
        >>> timecsl.energy_use("runs/mine", "meter.csv", tariff=0.28)["appliances"]["kettle"]["kwh"]
    """
    files = _Files(meters, force, out=out, plot=plot, html=html)

    from timecsl.household.homes import split_homes, summary_of
    from timecsl.household.tariff import Tariff

    if tariff is None and (standing_charge or currency):
        raise ConfigError("--standing-charge and --currency need --tariff, the price of a kWh.")
    prices = None if tariff is None else Tariff.parse(tariff, standing_charge, currency)
    keep_power = out is not None or plot is not None
    model = _model(run, method)
    if adapt or save_adapted is not None:
        model.require_can_split(overlap)
        model = _adapted(model, meters, save_adapted, read_options)
    homes = split_homes(model, meters, read_options, prices, overlap, keep_power=keep_power)
    summary = summary_of(homes)
    if "homes" in summary and plot is not None:
        raise ConfigError(f"--plot draws one home, and there are {len(homes)}. Use --html.")
    frames = {home.name: home.power_w for home in homes if home.power_w is not None}
    files.write(frames if "homes" in summary else homes[0].power_w, summary)
    return summary


def stream(
    run: "Location | Model",
    *,
    on_change: bool = False,
    max_gap_s: float | None = None,
    overlap: int | None = None,
    method: "MethodReference | None" = None,
) -> "Stream":
    """Open a stream that splits readings as they arrive, into the rows that `disaggregate` would give.

    Args:
        run: As for `load`, or a loaded model.
        on_change: Each reading lasts until the next. Otherwise they are samples on a steady clock.
        max_gap_s: The longest that a reading holds. Default: 1.5 periods, or an hour with `on_change`.
        overlap, method: As for `disaggregate`.

    Example:
        >>> stream = timecsl.stream("runs/mine")
        >>> rows = stream.add(readings_w)  # those older than stream.delay_s
    """
    from timecsl.household.stream import Stream

    return Stream(_model(run, method), on_change=on_change, max_gap_s=max_gap_s, overlap=overlap)


def _model(run: "Location | Model", method: "MethodReference | None") -> "Model":
    return load(run, method=method) if isinstance(run, str | os.PathLike) else run


def _adapted(model: "Model", meter: "Source", out: Location | None, read_options: dict[str, Any]) -> "Model":
    from timecsl.data.readers import read_meter
    from timecsl.storage.folder import Folder
    from timecsl.trained.disaggregation import options_for_model
    from timecsl.training.adapting import adapted, require_adaptable

    folder = None if out is None else Folder.at(out)
    require_adaptable(model, folder)
    return adapted(model, read_meter(meter, options_for_model(model.info, read_options)), folder)


class _Files:
    """The files that were asked for. Their names are checked before any work is done."""

    def __init__(self, source: "Source", force: bool, **names: Location | None) -> None:
        self._force = force
        self._paths = checked_outputs({f"--{key}": name for key, name in names.items()}, source, force=force)
        if "--out" in self._paths:
            from timecsl.trained.power_files import require_table_format

            require_table_format(self._paths["--out"])
        if "--plot" in self._paths:
            from timecsl.display.figures import require_image_format

            require_image_format(self._paths["--plot"])

    def write(self, power_w: Any, summary: dict[str, Any] | None = None) -> None:
        if path := self._paths.get("--out"):
            from timecsl.trained.power_files import table_parts

            write_output(path, table_parts(power_w, path), force=self._force)
        if path := self._paths.get("--plot"):
            from timecsl.display.figures import meter_plot

            write_output(path, [meter_plot(power_w, path)], force=self._force)
        if summary and (path := self._paths.get("--html")):
            from timecsl.household.page import page

            write_output(path, [page(summary)], force=self._force)
