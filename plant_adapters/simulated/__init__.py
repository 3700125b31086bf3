"""The plant kind `simulated`."""
