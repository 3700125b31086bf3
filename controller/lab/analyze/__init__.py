"""How good a controller is, from a run's own telemetry."""
