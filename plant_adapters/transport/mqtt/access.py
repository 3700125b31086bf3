"""Where a broker is and how to log in. No message here repeats a value that may be a secret."""

import os
import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from plant_adapters.errors import InputError
from plant_adapters.settings import Settings

PLAIN_PORT, TLS_PORT = 1883, 8883
ADDRESS = re.compile(r"(?:\[(?P<ipv6>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]+))(?::(?P<port>\d{1,5}))?")
LONGEST_PASSWORD_BYTES = 4096
NO_INLINE_PASSWORD = (
    "a password may not be given directly, as it would be stored and shown. Put it in a file "
    "named by password_file, or in an environment variable named by password_env."
)


class TidySocket(ssl.SSLSocket):
    """paho leaves its socket open when a handshake fails."""

    def do_handshake(self, block: bool = False) -> None:
        try:
            super().do_handshake(block)
        except OSError:
            self.close()
            raise


@dataclass(frozen=True)
class Endpoint:
    """All that it takes to connect, with every file already read."""

    host: str
    port: int
    keepalive_s: int
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    tls: ssl.SSLContext | None = None

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def client_options(self) -> dict[str, Any]:
        """As aiomqtt names them, for a simulator's client."""
        login = {"username": self.username, "password": self.password, "tls_context": self.tls}
        return {"hostname": self.host, "port": self.port, "keepalive": self.keepalive_s} | login


class Access(Settings):
    broker: str
    """The broker, as HOST:PORT."""
    username: str | None = Field(default=None, max_length=1000, examples=["adhdp"])
    """The name to log in with."""
    password_file: str | None = Field(default=None, examples=["/etc/adhdp/mqtt-password"])
    """A file that holds the password."""
    password_env: str | None = Field(default=None, examples=["MQTT_PASSWORD"])
    """The name of an environment variable that holds the password."""
    tls: bool = False
    """Encrypt the connection. Giving a CA or a client certificate turns this on too."""
    ca_file: str | None = Field(default=None, examples=["/etc/adhdp/ca.crt"])
    """The authority that signed the broker's certificate. Unset: the system's."""
    cert_file: str | None = Field(default=None, examples=["/etc/adhdp/client.crt"])
    """A client certificate, for a broker that asks for one."""
    key_file: str | None = Field(default=None, examples=["/etc/adhdp/client.key"])
    """That certificate's key, unencrypted, unless it is in the same file."""
    tls_verify: bool = True
    """Check the broker's certificate and name. Without this, anyone can pose as the broker."""
    keepalive_s: int = Field(default=3, ge=1, le=600)
    """A broker that is silent for twice this long counts as frozen."""

    @model_validator(mode="before")
    @classmethod
    def _refuse_inline_password(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and "password" in keys:
            raise ValueError(NO_INLINE_PASSWORD)
        return keys

    @field_validator("password_file", "password_env", mode="before")
    @classmethod
    def _is_a_name(cls, name: object) -> object:
        if not isinstance(name, str | None):
            raise ValueError("it must be a name in quotes, not the password itself.")
        return name

    @field_validator("broker", mode="before")
    @classmethod
    def _is_an_address(cls, broker: object) -> object:
        if broker is None:
            return None
        if "@" in str(broker):
            raise ValueError(f"write only HOST:PORT, and set username; {NO_INLINE_PASSWORD}")
        found = ADDRESS.fullmatch(broker) if isinstance(broker, str) else None
        if not (found and 0 < int(found["port"] or PLAIN_PORT) < 2**16):
            raise ValueError('write it as HOST:PORT, such as "127.0.0.1:1883" or "[::1]:1883".')
        try:
            (found["host"] or "").encode("idna")
        except UnicodeError:
            raise ValueError("a part of the host name is empty or too long.") from None
        return broker

    @model_validator(mode="after")
    def _keys_agree(self) -> Self:
        if self.password_file and self.password_env:
            raise ValueError("give password_file or password_env, not both.")
        if (self.password_file or self.password_env) and not self.username:
            raise ValueError("a password needs a username.")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file.")
        return self

    @property
    def uses_tls(self) -> bool:
        return bool(self.tls or self.ca_file or self.cert_file)

    def endpoint(self) -> Endpoint:
        found = ADDRESS.fullmatch(self.broker)
        assert found
        return Endpoint(
            found["ipv6"] or found["host"],
            int(found["port"] or (TLS_PORT if self.uses_tls else PLAIN_PORT)),
            self.keepalive_s,
            self.username,
            self._password(),
            self._tls_context() if self.uses_tls else None,
        )

    def _password(self) -> str | None:
        # The names stay out of the errors, in case the password was typed in their place.
        if self.password_env:
            source = "The environment variable that password_env names"
            secret = os.fsencode(os.environ.get(self.password_env, ""))
        elif self.password_file:
            source = "The file that password_file names"
            try:
                with Path(self.password_file).open("rb") as file:
                    secret = file.read(LONGEST_PASSWORD_BYTES + 1).rstrip(b"\r\n")
            except (OSError, ValueError) as error:
                reason = getattr(error, "strerror", "not a path")
                raise InputError(f"{source} cannot be read: {reason}. Check its path.") from None
        else:
            return None
        password = secret.decode(errors="ignore")
        if not 0 < len(secret) <= LONGEST_PASSWORD_BYTES or password.encode() != secret:
            raise InputError(f"{source} holds no password. Put one there, as a line of UTF-8.")
        return password

    def _tls_context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
        except (OSError, ValueError) as error:
            raise InputError(f"ca_file cannot be loaded: {error}. Name a PEM file.") from None
        if self.cert_file:
            try:
                # With no password at all, OpenSSL would prompt for an encrypted key's.
                context.load_cert_chain(self.cert_file, self.key_file, password="")
            except (OSError, ValueError) as error:
                raise InputError(
                    f"cert_file and key_file cannot be loaded: {error}. "
                    "Name a PEM certificate and its unencrypted key."
                ) from None
        if not self.tls_verify:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.sslsocket_class = TidySocket
        return context
