"""Any plant on a serial port or a broker, described by config."""
