"""The pursuit game over MQTT."""
