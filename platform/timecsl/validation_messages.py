"""Settings that pydantic rejects, as one message that names the key."""

from collections.abc import Iterator
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from timecsl.errors import ConfigError, suggestion

Model = TypeVar("Model", bound=BaseModel)


def checked(
    model: type[Model], values: dict[str, Any], prefix: str = "", also: tuple[str, ...] = ()
) -> Model:
    """Build `model`. `also` lists keys that are valid elsewhere, to suggest for a misspelt one."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    key = prefix + ".".join(str(part) for part in problem["loc"] if "[" not in str(part))
    given = problem["input"]
    if problem["type"] == "extra_forbidden":
        while isinstance(given, dict) and given:
            inner, given = next(iter(given.items()))
            key += f".{inner}"
        known = [*dotted_keys(model, prefix), *also]
        elsewhere = [other for other in known if other.endswith(f".{key.rpartition('.')[2]}")]
        hint = f"Did you mean {elsewhere[0]!r}?" if elsewhere else suggestion(key, known)
        raise ConfigError(f"Unknown key {key!r}. {hint}")
    reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "should").rstrip(".")
    if problem["type"] == "value_error":
        raise ConfigError(f"{key.rstrip('.') or 'spec'}: {reason}.")
    hint = (
        f" To sweep over values, write grid.{key}."
        if isinstance(given, list) and "tuple" not in reason
        else ""
    )
    raise ConfigError(f"{key} {reason.replace('valid tuple', 'list, such as [a, b]')}, not {given!r}.{hint}")


def dotted_keys(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from dotted_keys(field.annotation, f"{prefix}{name}.")
        else:
            yield prefix + name
