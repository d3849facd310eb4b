"""What a step's result depends on, as a hash, so that nobody has to remember to bump a number."""

import importlib.metadata
import re
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

import geoloc_pipeline
from geoloc_pipeline.lake.tables import digest
from geoloc_pipeline.steps.step import Call

PACKAGE = Path(geoloc_pipeline.__file__).parent
# Ruff keeps imports in these two shapes. Parsing every module instead would cost each run a third of a second.
IMPORT = re.compile(r"(?m)^[ \t]*(?:import ([\w.]+)(?: as \w+)?[ \t]*(?:#.*)?$|from ([\w.]+) import (\([^)]*\)|.*))")
FOR_TYPES_ONLY = re.compile(r"(?m)^if TYPE_CHECKING:\n(?:(?: {4}.*)?\n)+")
DISTRIBUTIONS = {"sklearn": "scikit-learn", "Stemmer": "pystemmer"}


def call_key(call: Call) -> str:
    """Hash of a call's code, libraries and settings."""
    return digest(code_key(call.run), to_jsonable_python(call.params))


def code_key(function: Callable[..., Any]) -> str:
    """Hash of a function's module, of the modules of ours that it imports however deep, and of their libraries."""
    if isinstance(function, partial):
        return digest(
            code_key(function.func), to_jsonable_python([function.args, function.keywords], fallback=code_key)
        )
    return digest(function.__qualname__, sorted(map(_module_key, reached(function.__module__))))


@cache
def reached(module: str) -> frozenset[str]:
    """The module, all that it imports of ours, and the top-level names of the libraries among those imports."""
    found, queue = {module}, [module]
    while queue:
        new = _imports(queue.pop()) - found
        found |= new
        queue += new
    return frozenset(found)


@cache
def _source(module: str) -> str | None:
    top, *rest = module.split(".")
    if top != PACKAGE.name:
        return None
    base = PACKAGE.joinpath(*rest)
    paths = [path for path in (base.with_suffix(".py"), base / "__init__.py") if path.is_file()]
    return paths[0].read_text(encoding="utf-8") if paths else None


@cache
def _imports(module: str) -> frozenset[str]:
    found = set()
    for plain, parent, members in IMPORT.findall(FOR_TYPES_ONLY.sub("", _source(module) or "")):
        top = (plain or parent).partition(".")[0]
        if top == PACKAGE.name:
            named = [plain or parent, *(f"{parent}.{member}" for member in re.findall(r"\w+", members))]
            found |= {name for name in named if _source(name) is not None}
        elif top not in sys.stdlib_module_names:
            found.add(top)
    return frozenset(found)


@cache
def _module_key(module: str) -> str:
    source = _source(module)
    return digest(module, library_version(module) if source is None else source)


def library_version(module: str) -> str | None:
    """The installed version of the library that provides a top-level module."""
    try:
        return importlib.metadata.version(DISTRIBUTIONS.get(module, module))
    except importlib.metadata.PackageNotFoundError:
        return None
