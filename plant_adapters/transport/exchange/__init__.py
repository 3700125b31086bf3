"""States in and commands out, in time, for a board whose wire a config describes."""
