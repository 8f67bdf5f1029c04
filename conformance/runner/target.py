"""Turns `module:Class` into something that builds sinks, or says exactly why it cannot."""

import ast
import difflib
import hashlib
import importlib
import importlib.util
import inspect
import pkgutil
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from conformance.instruments import source
from conformance.lab import Subject
from conformance.settings import Settings

_FORMS = (
    "Write it as module:Class, package.module:factory, path/to/file.py:Class or "
    "path/to/Sinks.dll:Namespace.Class."
)


class LoadError(Exception):
    """The message is for the user."""


def suggestion(name: str, known: Iterable[str]) -> str:
    by_lower = {each.lower(): each for each in known}
    near = difflib.get_close_matches(name.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[near[0]]}?" if near else ""


def split(target: str) -> tuple[str, str]:
    """The module or file, and the name in it. The last colon divides them, so a drive letter does no harm."""
    where, _, name = target.strip().rpartition(":")
    where = where.removesuffix(":").strip()  # as in pytest's own file.py::Name
    if not where or not all(part.isidentifier() for part in name.strip().split(".")):
        module, dot, last = target.rpartition(".")
        guess = f" Did you mean {module}:{last}?" if dot and last[:1].isupper() and ":" not in target else ""
        raise LoadError(f"it needs a colon, with a class or function after it. {_FORMS}{guess}")
    return where, name.strip()


def value_of(text: str) -> Any:
    try:
        return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text


def existing_file(where: str, folder: Path) -> Path:
    path = (folder / Path(where).expanduser()).resolve()
    if not path.is_file():
        near = suggestion(path.name, (each.name for each in path.parent.glob(f"*{path.suffix}")))
        raise LoadError(f"there is no file {path}.{near}")
    return path


def _import_file(path: Path) -> ModuleType:
    """As part of its package if it is in one, and otherwise beside its neighbours, as a script would be."""
    root, parts = path.parent, [] if path.stem == "__init__" else [path.stem]
    while (root / "__init__.py").is_file() and root.name.isidentifier():
        root, parts = root.parent, [root.name, *parts]
    sys.path.insert(0, str(root))
    name = ".".join(parts)
    with suppress(ImportError, ValueError):
        found = importlib.util.find_spec(name) if "." not in path.stem else None
        if not (found and found.origin and Path(found.origin).resolve() == path):
            name = f"_sink_{path.stem.replace('.', '_')}"  # its own name means another module
    if not name.startswith("_sink_"):
        return importlib.import_module(name)
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise LoadError(f"{path} is not a Python file. {_FORMS}")
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _missing_module(name: str) -> LoadError:
    parent, _, last = name.rpartition(".")
    paths = getattr(sys.modules[parent], "__path__", []) if parent in sys.modules else None
    names = (each.name for each in pkgutil.iter_modules(paths))
    return LoadError(f"there is no module named {name!r}.{suggestion(last, names)}")


def _import_failed(where: str, error: BaseException) -> LoadError:
    lines = [line for line in source.raised_at(error) if not line.file.startswith("<")]
    at = f"\n  {lines[0].file}:{lines[0].line}: {lines[0].source}" if lines else ""
    missing = (error.name or "").partition(".")[0] if isinstance(error, ImportError) else ""
    if missing in ("conformance", "reports"):
        at += f"\nThe kit has a package named {missing} too, and only one can be imported. Rename yours."
    return LoadError(f"importing {where} raised {source.headline(error)}{at}")


def _find(where: str, name: str, folder: Path) -> Any:
    is_path = where.lower().endswith(".py") or "/" in where or "\\" in where
    path = existing_file(where, folder) if is_path else None
    try:
        found: Any = _import_file(path) if path else importlib.import_module(where)
        for part in name.split("."):
            if not hasattr(found, part):
                public = [each for each in dir(found) if not each.startswith("_")]
                raise LoadError(f"{where} has nothing named {name!r}.{suggestion(part, public)}")
            found = getattr(found, part)
    except (LoadError, KeyboardInterrupt):
        raise
    except BaseException as error:
        missing = error.name if isinstance(error, ModuleNotFoundError) else None
        if (
            missing
            and f"{where}.".startswith(f"{missing}.")
            and not missing.startswith(("conformance.", "reports."))
        ):
            raise _missing_module(missing) from None
        raise _import_failed(where, error) from None
    return found


def _parameters(factory: Callable[..., Any], name: str, arguments: dict[str, Any]) -> set[str]:
    """The names that the factory takes, once it is clear that the arguments fit it."""
    try:
        parameters = inspect.signature(factory).parameters
    except ValueError:  # a native class may not say
        return set()
    kinds = inspect.Parameter
    named = {
        key for key, each in parameters.items() if each.kind not in (kinds.VAR_KEYWORD, kinds.VAR_POSITIONAL)
    }
    if not any(each.kind is kinds.VAR_KEYWORD for each in parameters.values()):
        for key in arguments.keys() - named:
            takes = f" It takes: {', '.join(sorted(named))}." if named else " It takes none."
            raise LoadError(f"{name} has no parameter {key!r}.{suggestion(key, named)}{takes}")
    required = [key for key in parameters if key in named and parameters[key].default is kinds.empty]
    if missing := [key for key in required if key not in arguments and key != "page"]:
        options = " ".join(f"--sink-arg {key}=VALUE" for key in missing)
        raise LoadError(f"{name} needs a value for {', '.join(missing)}. Add: {options}")
    return named


def _source_files(factory: Any) -> list[str]:
    files = []
    for part in getattr(factory, "__mro__", [getattr(factory, "func", factory)]):
        with suppress(TypeError, OSError):
            files.append(inspect.getfile(part))
    return [file for file in dict.fromkeys(files) if source.origin(file) < source.Origin.STANDARD]


def load(settings: Settings) -> Subject:
    where, name = split(settings.target)
    if where.lower().endswith(".dll"):
        from conformance.hosts import dotnet

        return dotnet.load(existing_file(where, Path(settings.folder)), name, settings)
    arguments = {key: value_of(text) for key, text in settings.arguments.items()}
    sys.path.insert(0, settings.folder)
    factory = _find(where, name, Path(settings.folder))
    if not callable(factory):
        raise LoadError(
            f"{name} is of type {type(factory).__name__}, not a class or a function that makes a sink."
        )
    page_driven = "page" in _parameters(factory, name, arguments)
    if page_driven and "page" in arguments:
        raise LoadError("the kit passes the page itself. Choose one with --sink-page.")
    digest, files = hashlib.sha256(), [Path(file) for file in _source_files(factory) if Path(file).is_file()]
    for file in files:
        digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
        source.claim(str(file.parent if (file.parent / "__init__.py").is_file() else file))

    # Fresh values each time, since a sink may change a list that it is given.
    def fresh() -> Callable[..., Any]:
        return partial(factory, **{key: value_of(text) for key, text in settings.arguments.items()})

    return Subject(fresh, page_driven, f"sha256:{digest.hexdigest()}" if files else "")
