"""Figures in words, no more precise than they are."""

import math

from timecsl.household.usage import WHOLE_DAY_HOURS, Usage

NO_RANGE = "They have no measured range in homes that the model has not seen, and may be far off."
RANGE = "Their ranges come from its errors in homes that it did not train on."
ESTIMATES = "The appliances' figures are a model's estimates, rounded to two figures."
TOO_SHORT = "With under a day of readings, runs may be cut off and the always-on load overstated."
REMAINDER_NAMES = {"always_on": "always on", "other": "everything else", "not_split": "not split"}


def rough(value: float | None) -> str:
    """An estimate to two significant figures, and to one decimal at most."""
    if value is None:
        return "unknown"
    if abs(value) < 0.05:
        return "<0.1" if value else "0"
    decimals = min(1 - math.floor(math.log10(abs(value))), 1)
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


def span(figures: Usage) -> str:
    return (
        ""
        if figures.get("low_kwh") is None
        else f"{rough(figures['low_kwh'])} to {rough(figures['high_kwh'])}"
    )


def money(amount: float | None, currency: str | None, *, is_estimate: bool = False) -> str:
    if amount is None:
        return ""
    number = f"{amount:,.2f}"
    if is_estimate:
        number = rough(amount) if abs(amount) >= 10 else f"{float(f'{amount:.2g}'):.2f}"
    sign = currency or ""
    if is_estimate and 0 < amount < 0.005:
        return f"<{money(0.01, sign)}"
    return f"{number} {sign}" if sign.isalpha() else f"{sign}{number}"


def is_too_short(home: Usage) -> bool:
    return bool(home["split_hours"] < WHOLE_DAY_HOURS)


def doubts(home: Usage) -> list[str]:
    """What the reader must know before trusting the figures."""
    found = [TOO_SHORT] if is_too_short(home) else []
    if home["cannot_tell"]:
        return [f"No appliance has a figure in {home['home']}, because {home['cannot_tell']}.", *found]
    if home["adapted_to"]:
        found.append(f"This model was adapted to {home['adapted_to']}, and suits that home alone.")
    unranged = [name for name, figures in home["appliances"].items() if figures["low_kwh"] is None]
    ranges = f"{RANGE} None was measured for {', '.join(unranged)}." if unranged else RANGE
    ranges = NO_RANGE if len(unranged) == len(home["appliances"]) else ranges
    return [f"{ESTIMATES} {ranges}", *found, *home["caveats"]]


def parts(period: Usage) -> list[tuple[str, Usage]]:
    """The appliances, largest first, and then what else the meter measured."""
    appliances = sorted(period["appliances"].items(), key=lambda item: -(item[1]["kwh"] or 0))
    appliances = [] if period["cannot_tell"] else appliances
    others = [(name, period[key]) for key, name in REMAINDER_NAMES.items()]
    return appliances + (others if period["split_hours"] < period["hours"] else others[:-1])
