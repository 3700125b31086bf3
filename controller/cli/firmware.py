"""`adhdp firmware`: writes out the Uno firmware's sources, and says how to wire and flash it."""

import argparse
import re
import shlex
from importlib.resources import files
from pathlib import Path

from plant_adapters.errors import InputError
from plant_adapters.files import write_new

# The Arduino IDE wants a sketch named as its folder is, and takes only such names.
SKETCH_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,62}(?<!\.)", re.ASCII)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "directory", type=Path, metavar="DIR", help="where to write; made if it is missing"
    )


def execute(arguments: argparse.Namespace) -> int:
    directory: Path = arguments.directory
    sources = _sources()
    folder_name = directory.absolute().name
    sketch = f"{folder_name}.ino" if SKETCH_NAME.fullmatch(folder_name) else None
    if sketch:
        sources[sketch] = sources.pop("sketch.ino")
    try:
        changed = write_new({directory / name: content for name, content in sources.items()})
    except OSError as error:
        raise InputError(
            f"Cannot write the firmware to {directory}: {error.strerror} ({error.filename}). "
            "Name a folder that you can write to."
        ) from error
    if changed:
        raise InputError(
            f"{directory} already has files that differ from this version's: "
            f"{', '.join(sorted(path.name for path in changed))}. Nothing was written. "
            "Move them away, or name another folder."
        )

    wiring = sources["README.md"].decode().partition("## Wiring\n")[2].partition("\n## ")[0]
    print(f"The firmware for an Arduino Uno with a DC motor is in {directory}. Wire it like this:")
    print(wiring)
    print("Turn the motor's supply off. Then flash it in one of these ways.\n")
    if sketch:
        print(f"In the Arduino IDE, open {directory / sketch}, select Arduino Uno, and upload.")
    else:
        print("For the Arduino IDE, name a folder with only letters, digits, _ and -, such as uno.")
    folder = shlex.quote(str(directory))
    print(f"\nWith PlatformIO:\n\n    pio run -d {folder} -t upload")
    print("\nWith make, gcc-avr, avr-libc and avrdude:")
    print(f"\n    make -C {folder} flash PORT=/dev/ttyACM0")
    return 0


def _sources() -> dict[str, bytes]:
    return {
        file.name: file.read_bytes()
        for file in (files("plant_adapters.cart") / "firmware").iterdir()
        if file.name.endswith((".c", ".h", ".ino", ".ini", ".md", "Makefile"))
    }
