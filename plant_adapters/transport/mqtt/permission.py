"""Asks a broker whether this user may publish on a topic.

MQTT 3.1.1 drops a forbidden message in silence. MQTT 5 refuses it in the first answer to a message
of QoS 2, and mosquitto passes such a message on only after a second step, which is never taken.
"""

import socket
import struct
import time

from paho.mqtt.client import PUBLISH, PUBREC, Client, MQTTv5

from plant_adapters.transport.mqtt.access import Endpoint
from plant_adapters.transport.mqtt.client import ANSWER_TIMEOUT_S, NOT_AUTHORISED, new_paho

QOS_2 = 2 << 1
FIRST_FAILURE = 0x80


def may_publish(endpoint: Endpoint, topic: str, payload: bytes) -> bool | None:
    """None if the broker does not say. Other brokers may deliver the payload. This blocks."""
    client = new_paho(endpoint, protocol=MQTTv5)
    try:
        client.connect(endpoint.host, endpoint.port)
        give_up_s = time.monotonic() + ANSWER_TIMEOUT_S
        while not (client.is_connected() or client.loop(0.1) or time.monotonic() > give_up_s):
            pass
        reason = _first_answer(client, topic, payload) if client.is_connected() else None
    except OSError:
        return None
    finally:
        if connection := client.socket():
            connection.close()
    if reason == NOT_AUTHORISED:
        return False
    return True if reason is not None and reason < FIRST_FAILURE else None


def _first_answer(client: Client, topic: str, payload: bytes) -> int | None:
    """By hand, as paho would hide the reason code and take the second step."""
    name, connection = topic.encode(), client.socket()
    if not isinstance(connection, socket.socket):
        return None
    body = struct.pack(f"!H{len(name)}sHB", len(name), name, 1, 0) + payload  # Id 1, no properties.
    connection.settimeout(ANSWER_TIMEOUT_S)
    connection.sendall(bytes([PUBLISH | QOS_2]) + _encoded_length(len(body)) + body)
    with connection.makefile("rb") as answer:
        if answer.read(1) != bytes([PUBREC]):
            return None
        length = answer.read(1)
        if length == b"\x02":  # Only the id, which means success.
            return 0
        while length >= b"\x80":
            length = answer.read(1)
        return next(iter(answer.read(3)[2:]), None)


def _encoded_length(length: int) -> bytes:
    more, digit = divmod(length, 128)
    return bytes([digit | 128]) + _encoded_length(more) if more else bytes([digit])
