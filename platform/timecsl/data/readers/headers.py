"""What a table's headers say: times, the mains, units, and things that are not power."""

import re
from collections.abc import Sequence

from timecsl.data.appliance_names import plain, unqualified
from timecsl.data.read_options import Unit

_UNITS: dict[str, Unit] = {"w": "W", "watt": "W", "watts": "W", "kw": "kW", "wh": "Wh", "kwh": "kWh"}
_UNIT_SUFFIX = re.compile(rf"(?:^|[\s_/(\[]+)({'|'.join(_UNITS)})[)\]]?$", re.IGNORECASE)
_UNIT_CELL = re.compile(rf"[(\[]?(?:{'|'.join(_UNITS)}|-*|v|a|va|hz|%|m?s|utc|[ymdhs:/. -]{{6,}})[)\]]?")
_TIME = re.compile(
    r"(?:local|utc|unix|interval|reading)?(?:date|time|timestamp|datetime|start|unix|epoch|ts)"
)
_WORD = r"(?:^|[^a-z])(?:{})(?:$|[^a-z])"
_NOT_POWER = re.compile(
    _WORD.format(
        "voltage|volts|current(?!.?power)|amps|factor|frequency|temperature|humidity|reactive|apparent|price|cost|tariff"
    )
    + r"|^(?:|id|index|row|unnamed.*|__index.*|issues|house|temp|year|month|day|hour|minute|unix|epoch)$"
    + r"|[ _]id$|[(\[](?:v|a|va|var|hz|%|°c|°f)[)\]]$"
)
# A later set is tried only where no header is in an earlier one.
_MAINS_WORDS = (
    {"aggregate", "agg", "mains", "main"},
    {"total", "wholehouse", "site", "sitemeter", "global"},
    {"", "consumption", "usage", "use", "load", "demand", "grid", "import", "meter", "energy", "value"},
)


def split_unit(header: str) -> tuple[str, Unit | None]:
    """Split `Fridge (kW)` into `Fridge` and `kW`."""
    match = _UNIT_SUFFIX.search(header)
    return (header[: match.start()] or header, _UNITS[match[1].lower()]) if match else (header, None)


def is_unit_cell(cell: str) -> bool:
    return bool(_UNIT_CELL.fullmatch(cell.strip().lower()))


def is_time_header(header: str) -> bool:
    return bool(_TIME.fullmatch(plain(unqualified(header))))


def is_not_power(header: str) -> bool:
    return split_unit(header)[1] is None and bool(_NOT_POWER.search(header.lower()))


def mains_headers(headers: Sequence[str]) -> list[str]:
    """Return the one header that names the mains, or its numbered legs, or nothing where that is unclear."""
    for words in _MAINS_WORDS:
        found = [header for header in headers if _subject(header) in words]
        # Exports often give the same meter as power and as energy.
        found = [h for h in found if split_unit(h)[1] not in ("Wh", "kWh")] or found
        whole = [header for header in found if not re.search(r"\d", header)]
        if len(whole) == 1:
            return whole
        if found:
            are_legs = not whole and {_subject(header) for header in found} <= {"mains", "main", "aggregate"}
            return found if are_legs else []
    return []


def _subject(header: str) -> str:
    return re.sub("active|current|power", "", plain(unqualified(_UNIT_SUFFIX.sub("", header))))
