"""A plant kind for an environment that the user has made. This needs the extra `gymnasium`."""

from typing import Any

from gymnasium import Env, Wrapper

from plant_adapters.gymnasium.plant import GymnasiumPlant, GymnasiumSettings
from plant_adapters.protocol import PlantKind


class _Borrowed(Wrapper[Any, Any, Any, Any]):
    def close(self) -> None:
        """Its owner may want to run it again."""


def kind_for(env: Env[Any, Any]) -> PlantKind[GymnasiumSettings]:
    class GivenSettings(GymnasiumSettings):
        id: str = env.spec.id if env.spec else type(env.unwrapped).__name__
        kwargs: None = None  # type: ignore[assignment]

        def make_env(self) -> Env[Any, Any]:
            return _Borrowed(env)

    return PlantKind(GivenSettings, GymnasiumPlant, in_process=True)
