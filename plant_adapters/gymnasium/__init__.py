"""The plant kind `gymnasium`."""
