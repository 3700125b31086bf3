"""A serial port, and the guardian that stops a board when the controller cannot."""
