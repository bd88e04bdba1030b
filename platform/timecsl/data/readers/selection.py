"""Which circuits make up the mains and each appliance."""

from collections.abc import Sequence
from dataclasses import replace

from timecsl.data.appliance_names import USUAL_APPLIANCES, plain, synonym
from timecsl.data.read_options import ReadOptions
from timecsl.data.readers.house import Circuit, House
from timecsl.errors import ConfigError, suggestion


def submeters(house: House) -> list[Circuit]:
    return [circuit for circuit in house.circuits if not circuit.is_mains]


def without_nested(circuits: Sequence[Circuit]) -> list[Circuit]:
    """Leave out circuits that another of them measures too, so that a sum counts nothing twice."""
    keys = {circuit.key for circuit in circuits}
    return [circuit for circuit in circuits if circuit.part_of not in keys - {circuit.key}]


def with_chosen_mains(house: House, column: str | None) -> House:
    if column is None:
        return house
    chosen = _spelt(house.circuits, column)
    if not chosen:
        keys = [circuit.key for circuit in house.circuits]
        raise ConfigError(
            f"data.aggregate_column: {house.origin} has no {column!r}. {suggestion(column, keys)}"
        )
    others = [circuit for circuit in submeters(house) if circuit not in chosen]
    return replace(house, circuits=[replace(circuit, is_mains=True) for circuit in chosen] + others)


def renamed(houses: Sequence[House], appliance_map: dict[str, str], *, all_houses: bool) -> list[House]:
    """Apply the user's map. An entry that matches nothing is an error, unless some houses were left out."""
    names: dict[tuple[str, str], str] = {}
    # An entry for one house wins over one for all.
    for entry in sorted(appliance_map, key=lambda entry: "/" in entry):
        found = [
            (house.name, circuit.key)
            for house in houses
            for circuit in _matching(house, entry.removeprefix(f"{house.name}/"))
        ]
        if not found and all_houses:
            raise ConfigError(
                f"data.appliance_map: no circuit {entry!r}. {suggestion(entry, _words(houses))}"
            )
        names |= dict.fromkeys(found, appliance_map[entry])
    return [
        replace(
            house, circuits=[replace(c, name=names.get((house.name, c.key), c.name)) for c in house.circuits]
        )
        for house in houses
    ]


def every_appliance(houses: Sequence[House]) -> tuple[str, ...]:
    names: dict[str, str] = {}
    for house in houses:
        for circuit in submeters(house):
            names.setdefault(plain(circuit.name), circuit.name)
    return tuple(names.values())


def appliances_to_read(
    houses: Sequence[House], options: ReadOptions, *, missing_ok: bool = False
) -> tuple[str, ...]:
    if options.appliances is not None:
        absent = [name for name in options.appliances if not any(_matching(house, name) for house in houses)]
        if absent and (not missing_ok or len(absent) == len(options.appliances)):
            where = houses[0].origin if len(houses) == 1 else "any house"
            hint = suggestion(absent[0], words) if (words := _words(houses)) else "It has no sub-meters."
            raise ConfigError(f"data.appliances: {absent[0]!r} is not metered in {where}. {hint}")
        return options.appliances
    names = every_appliance(houses)
    usual = [name for name in (*USUAL_APPLIANCES, *options.appliance_map.values()) if name in names]
    return tuple(dict.fromkeys(usual)) if usual and all(house.is_public for house in houses) else names


def circuits_by_appliance(
    house: House, appliances: Sequence[str], *, asked: bool
) -> dict[str, list[Circuit]]:
    """Group circuits under the given names. Names that the user `asked` for may be in any spelling."""
    groups = {name: _matching(house, name) if asked else _named(house, name) for name in appliances}
    owners: dict[str, str] = {}
    for name, circuits in groups.items():
        for circuit in circuits:
            if (owner := owners.setdefault(circuit.key, name)) != name:
                raise ConfigError(
                    f"data.appliances: {owner!r} and {name!r} both include {circuit.key!r} of {house.origin}."
                )
    return {name: without_nested(circuits) for name, circuits in groups.items() if circuits}


def _matching(house: House, word: str) -> list[Circuit]:
    return _named(house, word) or _spelt(submeters(house), word) or _named(house, synonym(word) or word)


def _named(house: House, name: str) -> list[Circuit]:
    return [circuit for circuit in submeters(house) if plain(circuit.name) == plain(name)]


def _spelt(circuits: Sequence[Circuit], word: str) -> list[Circuit]:
    by_key = [circuit for circuit in circuits if plain(circuit.key) == plain(word)]
    return by_key or [circuit for circuit in circuits if plain(circuit.label) == plain(word)]


def _words(houses: Sequence[House]) -> set[str]:
    return {
        word for house in houses for circuit in submeters(house) for word in (circuit.name, circuit.label)
    }
