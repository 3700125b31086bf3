"""From a config to a running session. It owns no signals, terminal or root logger."""
