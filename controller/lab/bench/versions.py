"""Digests of the code that makes a result, so that a stored one is never reused by other code."""

import hashlib
from functools import cache, partial
from importlib import import_module
from importlib.metadata import distributions
from pathlib import Path

PACKAGES = ("controller", "plant_adapters", "sim")


@cache
def own_code() -> str:
    """A version number is not enough, as a clone changes under the same one."""
    return code_of(*PACKAGES)


@cache
def installed_packages() -> list[str]:
    return sorted({f"{package.name} {package.version}" for package in distributions()})


def code_of(*parts: object) -> str:
    """The packages, or lone modules, that define these functions, classes or named modules.

    The whole package, as the module that registers an environment is seldom the one that holds it.
    """
    files: list[Path] = []
    for part in parts:
        while isinstance(part, partial):
            part = part.func
        name = part if isinstance(part, str) else getattr(part, "__module__", "builtins")
        top = import_module(name.partition(".")[0])
        for folder in getattr(top, "__path__", ()):
            files += sorted(Path(folder).rglob("*.py"))
        if file := getattr(top, "__file__", None):
            files.append(Path(file))
    contents = (path.read_bytes() for path in files if path.is_file())
    return hashlib.sha256(b"\0".join(contents)).hexdigest()
