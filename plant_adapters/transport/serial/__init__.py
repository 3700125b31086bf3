"""A serial port, and its guardian."""
