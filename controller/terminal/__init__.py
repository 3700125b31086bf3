"""The live view and the console."""
