"""Common names for appliances, so that houses and data sets that spell them differently line up."""

import re
from collections.abc import Iterable

_SPELLINGS = {
    "fridge": "refrigerator fridgefreezer",
    "freezer": "chestfreezer",
    "dishwasher": "dishwaser",
    "washer": "washingmachine washerdryer washerdrier clotheswasher",
    "dryer": "drier tumbledryer clothesdryer",
    "heater": "electricheat electricheater spaceheater electricspaceheater furnace furance electricfurnace",
    "lighting": "light lights kitchenlights lightingcircuit",
    "oven": "electricoven",
    "stove": "electricstove cooker hob electrichob",
    "kettle": "",
    "microwave": "microwaveoven",
    "toaster": "",
    "boiler": "gasboiler",
    "air_conditioner": "airconditioning",
    "television": "tv televisionsite tvsite primarytv",
    "computer": "desktopcomputer computersite",
    "disposal": "wastedisposalunit",
    "electronics": "",
    "kitchen_outlets": "",
    "outlets_unknown": "",
    "bathroom_gfi": "",
    "smoke_alarms": "smokealarm",
    "miscellaneous": "miscellaeneous",
}
_COMMON_NAMES = {
    spelling: name
    for name, spellings in _SPELLINGS.items()
    for spelling in (name.replace("_", ""), *spellings.split())
}
# A circuit's number or place: lighting_5, washer_dryer_13+14, Freezer(garage).
_QUALIFIER = re.compile(r"(?:[\s_#.-]*\d+(?:\+\d+)*|\s*\([^()]*\))$")

# What is separated in a public data set when the user names nothing: the paper's five, then two usual ones.
USUAL_APPLIANCES = ("fridge", "dishwasher", "washer", "heater", "lighting", "kettle", "microwave")

ON_THRESHOLDS_W = {"kettle": 500.0, "microwave": 200.0, "lighting": 20.0}
DEFAULT_THRESHOLD_W = 50.0


def plain(label: str) -> str:
    """Return a label without letter case or word separators, for comparing."""
    return re.sub(r"[\s_-]+", "", label).casefold()


def unqualified(label: str) -> str:
    return _QUALIFIER.sub("", label.strip())


def synonym(label: str) -> str | None:
    """Return the common name that a label spells. Unlike in `common_name`, `lighting_5` is not `lighting`."""
    return _COMMON_NAMES.get(plain(label))


def common_name(label: str) -> str:
    """Return the kind of appliance that a circuit's label names, or the label if it names none we know."""
    return synonym(unqualified(label)) or label


def in_slot_order(names: Iterable[str]) -> tuple[str, ...]:
    """Return each name once: in the usual order if all are usual appliances, else as they come."""
    distinct = tuple(dict.fromkeys(names))
    usual = tuple(name for name in USUAL_APPLIANCES if name in distinct)
    return usual if len(usual) == len(distinct) else distinct


def on_threshold_w(appliance: str) -> float:
    """Return the power above which an appliance counts as on, however its name is spelt."""
    return ON_THRESHOLDS_W.get(common_name(appliance), DEFAULT_THRESHOLD_W)
