"""Says so if a file of the user's, such as controller.py, hides a package that adhdp needs."""

from importlib.util import find_spec
from pathlib import Path

for _name in ("controller", "plant_adapters", "sim"):
    _found = (_spec := find_spec(_name)) and _spec.origin
    if _found and Path(_found).resolve().parents[1] != Path(__file__).resolve().parents[1]:
        raise ImportError(f"{_found} hides adhdp's own package {_name}. Rename it.")
