"""Writes TOML."""

from collections.abc import Mapping
from typing import Any

import tomlkit


def key_line(key: str, value: Any, remark: str | None = None) -> str:
    """One line, even for a table."""
    line = tomlkit.inline_table()
    line[key] = value
    return line.as_string()[1:-1] + (f"  # {remark}" if remark else "")


def value_text(value: Any) -> str:
    return key_line("key", value).partition(" = ")[2]


def section(name: str, keys: Mapping[str, Any], remarks: Mapping[str, str] = {}) -> str:
    lines = (key_line(k, value, remarks.get(k)) for k, value in keys.items() if value is not None)
    return "\n".join([f"[{name}]", *lines, ""])
