"""A home's figures as one HTML page that needs nothing else."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import cycle

import jinja2

from timecsl.errors import printable
from timecsl.household import wording
from timecsl.household.usage import Usage

# Told apart with the common kinds of colour blindness too.
APPLIANCE_COLOURS = ("#e69f00", "#0072b2", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#7a5195", "#b5a800")
REMAINDER_COLOURS = ("#5b6775", "#c3cad3", "#e6e0d4")
MOST_DAILY_BARS = 120
LABELS = 6


@dataclass(frozen=True)
class Bar:
    label: str  # empty for most bars
    hint: str
    heights: list[float]  # in percent of the axis, in the order of the colours


@dataclass(frozen=True)
class Chart:
    title: str
    top: float
    bars: list[Bar]


def page(summary: Usage) -> bytes:
    """Render one home, or each of many below a list of them."""
    homes = list(summary["homes"].values()) if "homes" in summary else [summary]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("timecsl.household", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    views = [_view(home) for home in homes]
    html = templates.get_template("summary.html").render(
        views=views, failed=summary.get("failed", {}), say=wording
    )
    return printable(html).encode(errors="replace")


def _view(home: Usage) -> dict:
    colours = [
        *(colour for _, colour in zip(home["appliances"], cycle(APPLIANCE_COLOURS))),
        *REMAINDER_COLOURS,
    ]
    colour_of = {id(figures): colour for figures, colour in zip(_stack(home), colours, strict=True)}
    first, last = (date.fromisoformat(home["days"][k]["date"]) for k in (0, -1))
    return {
        "home": home,
        "dates": f"{first.day} {first:%B %Y}" + ("" if first == last else f" to {last.day} {last:%B %Y}"),
        "colours": colours,
        "parts": [(name, figures, colour_of[id(figures)]) for name, figures in wording.parts(home)],
        "months": [(f"{datetime.strptime(m['month'], '%Y-%m'):%b %Y}", m) for m in home["months"]],
        "charts": [_history(home, first, last), _average_day(home)],
    }


def _stack(period: Usage) -> list[Usage]:
    return [*period["appliances"].values(), *(period[key] for key in wording.REMAINDER_NAMES)]


def _history(home: Usage, first: date, last: date) -> Chart:
    days = [first + timedelta(k) for k in range((last - first).days + 1)]
    if len(days) <= MOST_DAILY_BARS:
        title, known = "Day by day, in kWh", {day["date"]: day for day in home["days"]}
        periods = {f"{day.day} {day:%b}": known.get(day.isoformat()) for day in days}
    else:
        title, known = "Month by month, in kWh", {month["month"]: month for month in home["months"]}
        periods = {f"{day:%b %Y}": known.get(f"{day:%Y-%m}") for day in days}
    stacks = [[part["kwh"] or 0 for part in _stack(period)] if period else [] for period in periods.values()]
    return _chart(title, list(periods), stacks, "kWh")


def _average_day(home: Usage) -> Chart:
    known = {
        h["hour"]: [*(w or 0 for w in h["appliances_w"].values()), h["always_on_w"], h["other_w"]]
        for h in home["average_day"]
    }
    hours = range(24)
    return _chart(
        "An average day, in watts", [f"{h}:00" for h in hours], [known.get(h, []) for h in hours], "W"
    )


def _chart(title: str, labels: Sequence[str], stacks: Sequence[Sequence[float]], unit: str) -> Chart:
    highest = max(sum(max(value, 0) for value in stack) for stack in stacks) or 1
    decade = 10 ** math.floor(math.log10(highest))
    top = next(step * decade for step in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10) if step * decade >= highest)
    every = math.ceil(len(labels) / LABELS)
    bars = [
        Bar(
            label=label if k % every == 0 else "",
            hint=f"{label}: {sum(stack):,.1f} {unit}" if stack else f"{label}: no figures",
            heights=[round(100 * max(value, 0) / top, 2) for value in stack],
        )
        for k, (label, stack) in enumerate(zip(labels, stacks, strict=True))
    ]
    return Chart(title, top, bars)
