"""Says why a USB serial bridge has no port. Mostly brltty has taken it for a braille display."""

from pathlib import Path
from typing import NamedTuple

ROOT = Path("/")
# In udev's order of precedence: a file hides any later one of the same name.
RULE_FOLDERS = ("etc", "run", "usr/local/lib", "usr/lib", "lib")
REMEDY = (
    "Unless you use a braille display, run `sudo apt remove brltty` and plug the board in again."
)


class Bridge(NamedTuple):
    name: str
    kernel_module: str


# By vendor and product, which some braille displays share.
BRIDGES = {
    (0x1A86, 0x7523): Bridge("CH340", "ch341"),
    (0x10C4, 0xEA60): Bridge("CP210x", "cp210x"),
    (0x0403, 0x6001): Bridge("FT232", "ftdi_sio"),
}


def describe_portless_bridges() -> list[str]:
    """The cause and the remedy, for each bridge that is plugged in and has no port."""
    lines = []
    for device in sorted((ROOT / "sys/bus/usb/devices").glob("*")):
        vendor, product = (
            int(_read(device / name) or "0", 16) for name in ("idVendor", "idProduct")
        )
        if (vendor, product) in BRIDGES and not any(device.glob("*:*/ttyUSB*")):
            name = BRIDGES[vendor, product].name
            lines.append(f"The {name} on USB {device.name} has no port. {_why(vendor, product)}")
    return lines


def suspicion() -> str:
    """For a port that is missing with no bridge to show for it. Empty if brltty is not about."""
    if not (_is_running() or any(_rule_file(*ids) for ids in BRIDGES)):
        return ""
    return f"If the board is plugged in, brltty may have taken its port. {REMEDY}"


def _why(vendor: int, product: int) -> str:
    cause = f"brltty has taken it for a braille display. {REMEDY}"
    if rules := _rule_file(vendor, product):
        return f"{cause} To keep brltty, comment out {vendor:x}/{product:x} in {rules} and reboot."
    if _is_running():
        return cause
    module = BRIDGES[vendor, product].kernel_module
    return (
        f"Run `sudo modprobe {module}` and plug it in again. If that fails, `sudo dmesg` says "
        "whether a program such as brltty takes it."
    )


def _is_running() -> bool:
    return any(_read(name) == "brltty" for name in (ROOT / "proc").glob("[0-9]*/comm"))


def _rule_file(vendor: int, product: int) -> Path | None:
    """The file of udev rules that starts brltty for this device."""
    in_force: dict[str, Path] = {}
    for folder in RULE_FOLDERS:
        for path in (ROOT / folder / "udev/rules.d").glob("*brltty*.rules"):
            in_force.setdefault(path.name, path)
    for path in in_force.values():
        rules = (line.partition("#")[0] for line in _read(path).splitlines())
        if any(f'"{vendor:x}/{product:x}/' in rule for rule in rules):
            return path
    return None


def _read(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip()
    except OSError:  # Processes and devices come and go.
        return ""
