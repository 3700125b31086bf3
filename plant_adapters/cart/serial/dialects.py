"""Finds a dialect by its name."""

from importlib.metadata import entry_points

from plant_adapters.cart.serial.dialect import Dialect
from plant_adapters.cart.serial.native import Native
from plant_adapters.cart.serial.sensorsini import SensorsIni

DESCRIBED = "described"
"""It has settings and a link of its own, in place of a Dialect."""
GROUP = "adhdp.dialects"
BUILT_IN: dict[str, type[Dialect]] = {"native": Native, "sensorsini": SensorsIni}


def find_dialect(name: str) -> type[Dialect]:
    """Raises ValueError, so that a config's validator can name the key."""
    if name in BUILT_IN:
        return BUILT_IN[name]
    installed = entry_points(group=GROUP)
    if name not in installed.names:
        choices = ", ".join(sorted({*BUILT_IN, DESCRIBED, *installed.names}))
        raise ValueError(f"there is no dialect {name!r}. Choose from: {choices}.")
    try:
        dialect: type[Dialect] = installed[name].load()
    except (ImportError, AttributeError) as error:
        raise ValueError(f"{name!r} cannot be loaded: {error}. Reinstall its package.") from error
    return dialect
