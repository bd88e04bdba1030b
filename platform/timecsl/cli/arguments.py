"""Arguments that several commands take."""

from typing import Annotated, Any

from typer import Argument, Option

from timecsl.spec import nest, parse_overrides

SpecArgument = Annotated[str, Argument(metavar="SPEC", help="A YAML file or a shipped sweep's name.")]
RunArgument = Annotated[str, Argument(metavar="RUN", help="A finished run's folder, or `europe`.")]
Overrides = Annotated[list[str] | None, Argument(metavar="[KEY=VALUE]...", help="Keys to override.")]
MethodOption = Annotated[str | None, Option(help="The run's class as FILE.py:CLASS, if it is not installed.")]
ForceOption = Annotated[bool, Option("--force", help="Write over files that exist already.")]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]


def data_keys(overrides: list[str] | None) -> dict[str, Any]:
    """`data.KEY=VALUE` arguments, whose `data.` may be left out, as keywords."""
    keys = {f"data.{key.removeprefix('data.')}": v for key, v in parse_overrides(overrides or []).items()}
    return nest(keys).get("data", {})
