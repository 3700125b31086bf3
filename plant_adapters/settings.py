"""The base of every table in a config file."""

from collections.abc import Mapping

from sim.parameters import Parameters


class Settings(Parameters):
    """Strict on keys and types. A field's docstring is its comment in `adhdp init`."""

    @classmethod
    def variant(cls, table: Mapping[str, object]) -> type[Settings]:
        """The model that reads this table. Override it where one key decides the others."""
        return cls
