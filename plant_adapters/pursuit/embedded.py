"""A dry run's broker and simulator, each in a child process, so that neither shares the loop."""

import socket
import subprocess
import sys

from plant_adapters.errors import AdhdpError, InputError
from plant_adapters.pursuit.settings import MqttSettings
from plant_adapters.transport.mqtt.access import Endpoint
from sim.pursuit import NoSaddleError

LOOPBACK = "127.0.0.1"


class Embedded:
    def __init__(self, settings: MqttSettings, period_s: float, seed: int) -> None:
        try:
            settings.simulator.game(period_s).exact_gains()
        except NoSaddleError as error:
            raise InputError(f"plant.simulator: {error}") from error
        self._settings, self._period_s, self._seed = settings, period_s, seed
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def start(self) -> Endpoint:
        """The port listens before the broker is up, so nobody can take it and clients just wait."""
        settings = self._settings
        with socket.create_server((LOOPBACK, 0)) as listener:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            port = listener.getsockname()[1]
            self._spawn("broker", "sim.mqtt.broker", [listener.fileno()], (listener.fileno(),))
        game = [settings.prefix, settings.simulator.model_dump_json(), self._period_s, self._seed]
        self._spawn("simulator", "sim.pursuit_server", [LOOPBACK, port, *game])
        return Endpoint(LOOPBACK, port, settings.keepalive_s)

    def check(self) -> None:
        for name, child in self._children.items():
            if child.poll() is not None:
                raise AdhdpError(
                    f"The embedded {name} has died, with status {child.returncode}. "
                    "Run again: it resumes from the last checkpoint."
                )

    def stop(self) -> None:
        while self._children:
            with self._children.popitem()[1] as child:
                child.kill()

    def _spawn(
        self, name: str, module: str, arguments: list[object], fds: tuple[int, ...] = ()
    ) -> None:
        # -P keeps a folder named sim in the working directory from being imported instead.
        self._children[name] = subprocess.Popen(
            [sys.executable, "-P", "-m", module, *map(str, arguments)],
            stdin=subprocess.PIPE,  # Its lifeline.
            stdout=subprocess.DEVNULL,
            pass_fds=fds,
            start_new_session=True,  # Ctrl-C is for the controller, which then ends its children.
        )
