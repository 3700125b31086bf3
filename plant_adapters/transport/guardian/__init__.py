"""What every guardian shares. A guardian is a process that stops a board when we cannot."""
