"""A stand-in for a device whose messages a config describes."""
