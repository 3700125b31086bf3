"""The pursuit game over MQTT."""

from plant_adapters.protocol import PlantKind
from plant_adapters.pursuit.plant import MqttPursuit
from plant_adapters.pursuit.settings import MqttSettings

KIND = PlantKind(MqttSettings, MqttPursuit)
