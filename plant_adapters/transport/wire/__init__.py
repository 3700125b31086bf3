"""A device's messages, described by config: bytes in, values out. Nothing here does I/O."""
