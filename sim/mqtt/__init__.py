"""The broker of a dry run, and the simulators' own MQTT client."""
