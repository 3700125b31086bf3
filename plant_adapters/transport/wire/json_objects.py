"""JSON messages. A key with dots, such as "imu.angles.0", leads through objects and arrays."""

import json
from collections.abc import Collection, Iterator, Mapping
from itertools import islice, permutations
from typing import Any

from plant_adapters.transport.wire.layout import Slot, Values, quote


class JsonDecoder:
    def __init__(self, keys: Mapping[str, str], required: Collection[str]) -> None:
        """`keys` is by field. A message needs one of them, and all that are `required`."""
        self._keys = keys
        self._required = required

    def decode(self, record: bytes) -> dict[str, float] | None:
        fields = self._fields(record)
        return fields if fields and all(name in fields for name in self._required) else None

    def explain(self, record: bytes) -> str:
        try:
            present = [key[:40] for key, _ in islice(leaves(json.loads(record)), 12)]
        except (ValueError, RecursionError) as error:
            return f"{quote(record)}: it is not JSON ({error})"
        fields = self._fields(record)
        missing = [self._keys[name] for name in self._required or self._keys if name not in fields]
        return f"{quote(record)}: it has no number at {missing}. Its keys are {present!a}"

    def _fields(self, record: bytes) -> dict[str, float]:
        try:
            document = json.loads(record)
        except ValueError, RecursionError:
            return {}
        numbers = {name: _number_at(document, key) for name, key in self._keys.items()}
        return {name: number for name, number in numbers.items() if number is not None}


def _number_at(node: Any, key: str) -> float | None:
    """A number in quotes counts, as some boards send them so."""
    try:
        for step in [key] if key in node else key.split("."):
            node = node[int(step) if isinstance(node, list) else step]
        return float(node)
    except LookupError, TypeError, ValueError, OverflowError:
        return None


def leaves(node: object, prefix: str = "") -> Iterator[tuple[str, object]]:
    if isinstance(node, dict | list):
        for key, inner in node.items() if isinstance(node, dict) else enumerate(node):
            yield from leaves(inner, f"{prefix}{key}.")
    else:
        yield prefix[:-1], node


class JsonEncoder:
    def __init__(self, keys: Mapping[str, str], ending: bytes) -> None:
        for one, other in permutations(keys.values(), 2):
            if f"{one}.".startswith(f"{other}."):
                raise ValueError(f"the JSON keys {one!r} and {other!r} clash. Change one of them.")
        self.slots = [Slot(name) for name in keys]
        self._paths = {name: key.split(".") for name, key in keys.items()}
        self._ending = ending

    def encode(self, values: Values) -> bytes:
        document: dict[str, Any] = {}
        for name, (*parents, last) in self._paths.items():
            node = document
            for parent in parents:
                node = node.setdefault(parent, {})
            node[last] = values[name]
        return json.dumps(document, separators=(",", ":")).encode() + self._ending
