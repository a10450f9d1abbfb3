"""Finding a user's code by name, and noticing when it has changed."""

import contextlib
import contextvars
import hashlib
import importlib
import inspect
import re
import sys
import types
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator

from fastbid.errors import InputError

_REFERENCE = re.compile(r"[A-Za-z_][\w.]*:[A-Za-z_][\w.]*")
_SOURCES: dict[str, tuple[Any, bytes]] = {}
_BUILT_IN_ONLY = contextvars.ContextVar("built_in_only", default=False)


def is_reference(name: Any) -> bool:
    """Whether it reads `module:name`."""
    return isinstance(name, str) and _REFERENCE.fullmatch(name) is not None


@contextlib.contextmanager
def built_in_only() -> Iterator[None]:
    """For names that come from a results file, which must never choose what is imported."""
    token = _BUILT_IN_ONLY.set(True)
    try:
        yield
    finally:
        _BUILT_IN_ONLY.reset(token)


def load(reference: str) -> Any:
    if _BUILT_IN_ONLY.get():
        raise InputError(
            f"this needs {reference}, and a results file never imports code: pass study=Study.from_file(…)"
        )
    return import_named(reference)


def import_named(reference: str) -> Any:
    module, _, name = reference.partition(":")
    try:
        found: Any = importlib.import_module(module)
    except ModuleNotFoundError as error:
        if not f"{module}.".startswith(f"{error.name}."):
            raise
        raise InputError(
            f"{reference}: no module {module!r}; put {module}.py beside the study file"
        ) from None
    for part in name.split("."):
        if not hasattr(found, part):
            raise InputError(f"{reference}: {module} defines no {name!r}")
        found = getattr(found, part)
    return found


def load_function(function: Any) -> Callable[..., Any]:
    found = load(function) if is_reference(function) else function
    if not callable(found):
        raise ValueError('should be a function, or its name as "my_module:my_function"')
    return found


def _load_functions(functions: Any) -> tuple[Callable[..., Any], ...]:
    return tuple(map(load_function, functions if isinstance(functions, list | tuple) else [functions]))


Functions = Annotated[tuple[Callable[..., Any], ...], PlainValidator(_load_functions)]


@contextlib.contextmanager
def importing_from(folder: Path | None) -> Iterator[None]:
    """Look for modules in `folder` first."""
    added = [] if folder is None else [str(folder)]
    sys.path[:0] = added
    importlib.invalidate_caches()
    try:
        yield
    finally:
        for entry in added:
            sys.path.remove(entry)


def plain(function: Any) -> Any:
    """The Python function behind a jitted one."""
    return getattr(function, "py_func", function)


def reference_to(code: Any) -> str:
    code = plain(code)
    named = code if hasattr(code, "__qualname__") else type(code)
    return f"{named.__module__}:{named.__qualname__}"


def fingerprint(code: Any) -> str:
    """Changes when the defining module's file does; in a script or notebook, when the code itself does."""
    digest, seen = hashlib.sha256(), set()

    def add(thing: Any) -> None:
        thing = plain(getattr(thing, "__func__", thing))
        if isinstance(thing, np.ndarray):
            digest.update(thing.tobytes())
        elif isinstance(thing, str | bytes | int | float | complex | np.generic | None):
            digest.update(repr(thing).encode())
        elif id(thing) not in seen:
            seen.add(id(thing))
            kept.append(thing)
            for part in _ingredients(thing):
                add(part)

    kept: list[Any] = []  # so that no id is used twice
    add(code)
    return digest.hexdigest()[:16]


def _ingredients(thing: Any) -> list[Any]:
    """What decides the behaviour of a piece of code, or of a value that it uses."""
    if isinstance(thing, list | tuple):
        return list(thing)
    if isinstance(thing, set | frozenset):
        return sorted(map(repr, thing))
    if isinstance(thing, dict):
        return list(thing.items())
    if isinstance(thing, types.CodeType):
        return [thing.co_code, thing.co_names, thing.co_consts]
    if isinstance(thing, types.ModuleType):
        return [thing.__name__]
    if not isinstance(thing, type | types.FunctionType):
        bound = [getattr(thing, part, None) for part in ("func", "args", "keywords", "__dict__")]
        return [type(thing), *bound]

    package = thing.__module__.partition(".")[0]
    if package in {"fastbid", "numpy", "numba", "pydantic", "scipy", *sys.stdlib_module_names} - {"__main__"}:
        return [reference_to(thing)]
    path = getattr(sys.modules.get(thing.__module__), "__file__", None)
    cells = [cell.cell_contents for cell in getattr(thing, "__closure__", None) or ()]
    if path and package != "__main__":
        return [
            _loaded_source(thing.__module__, path),
            thing.__qualname__,
            cells,
            getattr(thing, "__bases__", ()),
        ]
    if isinstance(thing, type):
        defaults = {name: field.default for name, field in getattr(thing, "model_fields", {}).items()}
        members = {
            name: member
            for name, member in vars(thing).items()
            if not name.startswith(("__", "_abc", "model_"))
        }
        return [thing.__bases__, defaults, members]
    used = [thing.__globals__[name] for name in _global_names(thing.__code__) if name in thing.__globals__]
    return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, cells, used]


def _global_names(code: types.CodeType) -> list[str]:
    nested = [constant for constant in code.co_consts if inspect.iscode(constant)]
    return [*code.co_names, *(name for inner in nested for name in _global_names(inner))]


def _loaded_source(module: str, path: str) -> bytes:
    """The module's file as it was when first asked for: an edit counts only once the module is reloaded."""
    spec = sys.modules[module].__spec__
    if module not in _SOURCES or _SOURCES[module][0] is not spec:
        _SOURCES[module] = spec, Path(path).read_bytes()
    return _SOURCES[module][1]


def loaded_modules() -> set[str]:
    """The modules whose code has been fingerprinted."""
    return set(_SOURCES)
