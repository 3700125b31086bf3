"""The guardian of a connection to a broker. It needs no packages, and knows no MQTT or TLS.

It shares the controller's socket, and cuts it when a command has expired or the controller has
gone. The broker then publishes the last will, and no later command can follow that.
"""

import select
import socket
import struct
import sys
import time
from contextlib import suppress

from plant_adapters.transport.guardian.footing import stand_firm

EXPIRY = struct.Struct("<q")
"""Each message from the controller, by `time.monotonic_ns`."""
NEVER = -1


def main() -> None:
    broker_fd, controller_fd, priority = map(int, sys.argv[1:])
    stand_firm(priority)
    with (
        socket.socket(fileno=broker_fd) as broker,
        socket.socket(fileno=controller_fd) as controller,
    ):
        try:
            with suppress(ConnectionError):
                controller.send(b"up")
                _watch(controller)
        finally:
            with suppress(OSError):
                broker.shutdown(socket.SHUT_RDWR)


def _watch(controller: socket.socket) -> None:
    poller, expiry_ns = select.poll(), NEVER
    poller.register(controller, select.POLLIN)
    while True:
        wait_ms = None if expiry_ns == NEVER else max(0, expiry_ns - time.monotonic_ns()) / 1e6
        if poller.poll(wait_ms) != [(controller.fileno(), select.POLLIN)]:
            return
        (expiry_ns,) = EXPIRY.unpack(controller.recv(EXPIRY.size))
