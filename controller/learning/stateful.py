"""Snapshots of a learner, from a list of the attributes that change."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from controller.learning.protocol import Arrays


class Stateful:
    """`STATE` names attributes that hold arrays, numbers, random generators or other Statefuls.

    The names are those in a checkpoint, but for those that `STORED_AS` gives another.
    """

    STATE: ClassVar[tuple[str, ...]]
    STORED_AS: ClassVar[dict[str, str]] = {}

    def snapshot(self) -> Arrays:
        arrays = {}
        for key, owner, name in self._leaves():
            value = getattr(owner, name)
            is_generator = isinstance(value, np.random.Generator)
            arrays[key] = _generator_words(value) if is_generator else _kept(value)
        return arrays

    def restore(self, arrays: Arrays) -> None:
        for key, owner, name in self._leaves():
            value, stored = getattr(owner, name), arrays[key]
            if isinstance(value, np.random.Generator):
                _set_generator(value, stored.tolist())
            else:
                setattr(owner, name, _kept(stored) if stored.ndim else stored.item())

    def _leaves(self, prefix: str = "") -> Iterator[tuple[str, Stateful, str]]:
        for name in self.STATE:
            key, value = prefix + self.STORED_AS.get(name, name.lstrip("_")), getattr(self, name)
            if isinstance(value, Stateful):
                yield from value._leaves(key + ".")
            else:
                yield key, self, name


def _kept(value: Any) -> Any:
    """As an array that nothing else can change. A read-only one need not be copied."""
    is_read_only = (
        isinstance(value, np.ndarray) and value.base is None and not value.flags.writeable
    )
    return value if is_read_only else np.array(value)


def _generator_words(generator: np.random.Generator) -> Any:
    """A PCG64's state as 64-bit words."""
    outer = generator.bit_generator.state
    inner = outer["state"]
    words = (*divmod(inner["state"], 2**64), *divmod(inner["inc"], 2**64))
    return np.array([*words, outer["has_uint32"], outer["uinteger"]], dtype=np.uint64)


def _set_generator(generator: np.random.Generator, words: list[int]) -> None:
    generator.bit_generator.state = {
        "bit_generator": "PCG64",
        "state": {"state": words[0] << 64 | words[1], "inc": words[2] << 64 | words[3]},
        "has_uint32": words[4],
        "uinteger": words[5],
    }
