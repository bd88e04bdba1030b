"""A home's figures for the terminal."""

from collections.abc import Sequence

from timecsl.display.text_table import aligned
from timecsl.household.usage import Usage
from timecsl.household.wording import doubts, money, parts, rough, span


def render(summary: Usage, by: str | None = None) -> str:
    """One home in full, or a row for each of many. `by` adds a row for each `day` or `month`."""
    homes = list(summary["homes"].values()) if "homes" in summary else [summary]
    lines = _rows("home", homes, homes[0]["currency"]) if "homes" in summary else _totals(summary)
    if by is not None:
        for home in homes:
            lines += ["", home["home"]] if "homes" in summary else [""]
            lines += _rows({"day": "date", "month": "month"}[by], home[f"{by}s"], home["currency"])
    return "\n".join([*lines, "", *dict.fromkeys(text for home in homes for text in doubts(home))])


def _totals(home: Usage) -> list[str]:
    currency, split_kwh = home["currency"], home["meter_kwh"] - home["not_split"]["kwh"]
    rows = [["", "kWh", "range", "share", "runs", "cost"]]
    for name, figures in parts(home):
        share = "" if figures is home["not_split"] or split_kwh <= 0 else f"{figures['kwh'] / split_kwh:.0%}"
        share = "<1%" if share == "0%" and figures["kwh"] else share
        if figures is home["always_on"]:
            name += f" ({figures['w']:,} W)"
        elif figures is home["not_split"]:
            name += f" ({home['hours'] - home['split_hours']:,.1f} h)"
        cost = money(figures["cost"], currency, is_estimate=True)
        rows.append([name, rough(figures["kwh"]), span(figures), share, str(figures.get("runs", "")), cost])
    if home["standing_charge"]:
        rows.append(["standing charge", "", "", "", "", money(home["standing_charge"], currency)])
    total = "meter, net of generation" if home["use_is_hidden"] else "meter"
    rows.append([total, f"{home['meter_kwh']:,.2f}", "", "", "", money(home["cost"], currency)])
    used = [k for k in range(len(rows[0])) if any(row[k] for row in rows[1:])]
    heading = f"{home['home']}: {home['hours'] / 24:,.1f} days of readings, {home['start']} to {home['end']}"
    return [heading, *aligned([[row[k] for k in used] for row in rows])]


def _rows(key: str, periods: Sequence[Usage], currency: str | None) -> list[str]:
    names, has_cost = list(periods[0]["appliances"]), currency is not None
    rows = [[key, "hours", "meter", *names, "always on", "all else", *(["cost"] if has_cost else [])]]
    for period in periods:
        appliances = [
            rough(figures["kwh"]) + ("" if figures["runs"] is None else f" ({figures['runs']})")
            for figures in period["appliances"].values()
        ]
        always_on = rough(period["always_on"]["kwh"] if period["split_hours"] else None)
        all_else = rough(period["other"]["kwh"] + period["not_split"]["kwh"])
        cost = [money(period["cost"], currency)] if has_cost else []
        rows.append(
            [
                period[key],
                f"{period['hours']:,.0f}",
                f"{period['meter_kwh']:,.2f}",
                *appliances,
                always_on,
                all_else,
                *cost,
            ]
        )
    return ["In kWh, with runs in brackets:", *aligned(rows)]
