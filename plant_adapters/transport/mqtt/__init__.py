"""An MQTT client on which a control loop can send and receive without waiting."""
