"""Finding a method's class, and hashing the source that decides its weights."""

import dis
import hashlib
import importlib
import inspect
import sys
import sysconfig
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType

from timecsl.errors import ConfigError, suggestion
from timecsl.method import Method

MethodReference = str | type[Method]


@cache
def installed_methods() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group="timecsl.methods")}


def method_name(reference: MethodReference) -> str:
    """The name under which a method is stored and shown."""
    if isinstance(reference, str):
        module, colon, name = reference.rpartition(":")
        return f"{Path(module).stem}:{name}" if colon and module.endswith(".py") else reference
    name = f"{reference.__module__}:{reference.__qualname__}"
    return next((entry.name for entry in installed_methods().values() if entry.value == name), name)


def find_method(reference: object) -> type[Method]:
    """Accept an installed name, `module:Class`, `file.py:Class` or the class itself."""
    found = reference
    if isinstance(reference, str):
        if reference in installed_methods():
            found = installed_methods()[reference].load()
        elif ":" in reference:
            found = _import_class(reference)
        else:
            raise ConfigError(
                f"method.name: no method {reference!r}. {suggestion(reference, installed_methods())}"
            )
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise ConfigError(f"method.name: {reference!r} is not a subclass of timecsl.method.Method.")
    return found


def _import_class(reference: str) -> object:
    module, _, name = reference.rpartition(":")
    # The command line, unlike `python`, does not look in the working directory by itself.
    folder = str(Path(module).resolve().parent if module.endswith(".py") else Path.cwd())
    if module.endswith(".py") and not Path(module).is_file():
        raise ConfigError(f"method.name: no file {module}.")
    if folder not in sys.path:
        sys.path.append(folder)
    try:
        imported = importlib.import_module(Path(module).stem if module.endswith(".py") else module)
        found = getattr(imported, name)
    except Exception as error:
        raise ConfigError(f"method.name: cannot import {reference}: {error!r}") from error
    if module.endswith(".py") and Path(imported.__file__ or "").resolve() != Path(module).resolve():
        raise ConfigError(f"method.name: {module} has the name of the module {imported.__file__}. Rename it.")
    return found


def method_modules(method: type[Method]) -> list[ModuleType]:
    """The method's module, and those it uses from its own package or from the user's own files."""
    package = method.__module__.partition(".")[0]
    found: dict[str, ModuleType] = {}
    pending = [sys.modules[method.__module__]]
    while pending:
        module = pending.pop()
        if module.__name__ in found:
            continue
        found[module.__name__] = module
        for name, value in list(vars(module).items()):
            is_code = inspect.ismodule(value) or inspect.isclass(value) or inspect.isfunction(value)
            used = inspect.getmodule(value) if is_code else None
            # A package lists whichever submodules happen to be imported, which says nothing of the method.
            if used is None or used.__name__ == f"{module.__name__}.{name}":
                continue
            if used.__name__.partition(".")[0] in (package, "timecsl_methods") or is_users_own(used):
                pending.append(used)
    return [found[name] for name in sorted(found)]


def is_users_own(module: ModuleType) -> bool:
    """Whether a module is neither installed nor ours, so that other machines will not have it."""
    file = getattr(module, "__file__", None)
    if file is None or module.__name__.partition(".")[0] in ("timecsl", "timecsl_methods"):
        return False
    path = Path(file)
    installed = path.is_relative_to(sysconfig.get_path("stdlib")) or path.is_relative_to(
        sys.base_prefix + "/lib"
    )
    return path.is_absolute() and not installed and not {"site-packages", "dist-packages"} & set(path.parts)


def source_hash(method: type[Method]) -> str:
    # The code in memory counts too: a notebook may still hold a module whose file has since been edited.
    digest = hashlib.sha256(_describe(method, set()).encode())
    for module in method_modules(method):
        # The rest of a script changes all the time without changing the method.
        if module.__name__ != "__main__" and module.__file__:
            digest.update(Path(module.__file__).read_bytes())
    return digest.hexdigest()


def _describe(value: object, seen: set[int]) -> str:
    """Text that changes whenever the user's own class or function does, or anything that it refers to."""
    value = (
        getattr(value, "fget", None)
        or getattr(value, "__func__", None)
        or getattr(value, "__wrapped__", value)
    )
    if isinstance(value, str | int | float | None):
        return repr(value)
    if id(value) in seen:
        return ""
    seen.add(id(value))
    if isinstance(value, dict):
        return "".join(_describe(key, seen) + _describe(inner, seen) for key, inner in value.items())
    if isinstance(value, tuple | list):
        return ",".join(_describe(inner, seen) for inner in value)
    if not (inspect.isclass(value) or inspect.isfunction(value)):
        return ""
    module = sys.modules.get(value.__module__)
    if module is None or not (value.__module__ == "__main__" or is_users_own(module)):
        return value.__qualname__
    if inspect.isclass(value):
        members = [member for name, member in vars(value).items() if name == "__init__" or name[:2] != "__"]
        return "".join(_describe(part, seen) for part in (*value.__bases__, *members))
    assert inspect.isfunction(value)
    codes, text = (
        [value.__code__],
        _describe(value.__defaults__, seen) + _describe(value.__kwdefaults__, seen),
    )
    while codes:
        code = codes.pop()
        codes += filter(inspect.iscode, code.co_consts)
        constants = [sorted(c, key=repr) if isinstance(c, frozenset) else c for c in code.co_consts]
        text += repr((code.co_code, code.co_names, [c for c in constants if not inspect.iscode(c)]))
        read = (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
        text += "".join(_describe(value.__globals__.get(name), seen) for name in read)
    return text
