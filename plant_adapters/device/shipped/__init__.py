"""Configs that come with the package: for public rigs, and for the stand-in's physics."""

from importlib.resources import files

UNTRIED = """\
# UNTRIED ON HARDWARE. It was written from that project's source, and your build may differ.
# Set what is marked "yours", then compare `adhdp check --watch` with the rig before you arm it.
"""


def rig_configs() -> dict[str, str]:
    """By name. The first paragraph of each file says whose rig it is, and the warning follows."""
    texts = _configs("rigs")
    return {name: text.replace("\n\n", f"\n{UNTRIED}\n", 1) for name, text in texts.items()}


def stand_in_config(physics: str) -> str:
    return _configs("stand_ins")[physics]


def _configs(folder: str) -> dict[str, str]:
    paths = sorted((files(__package__) / folder).iterdir(), key=lambda path: path.name)
    return {path.name.removesuffix(".toml"): path.read_text("utf-8") for path in paths}
