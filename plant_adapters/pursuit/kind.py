"""What the plant kind `mqtt` gives each command."""

from plant_adapters.protocol import PlantKind
from plant_adapters.pursuit.checks import CHECKS
from plant_adapters.pursuit.plant import MqttPursuit
from plant_adapters.pursuit.score import score
from plant_adapters.pursuit.settings import EMBEDDED, MqttSettings
from plant_adapters.pursuit.spec import pursuit_spec

KIND = PlantKind(
    MqttSettings,
    MqttPursuit,
    presets={"pursuit": {"broker": EMBEDDED, "prefix": "pursuit"}},
    checks=CHECKS,
    spec=lambda _, period_s: pursuit_spec(period_s),  # Building it would ask for a password.
    score=score,
)
