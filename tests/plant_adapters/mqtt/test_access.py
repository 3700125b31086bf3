"""Logins, TLS, and keeping secrets."""

import json
import subprocess

import pytest

from controller.cli.main import main
from controller.config import parse_config
from plant_adapters.errors import AdhdpError, InputError
from plant_adapters.transport.mqtt.access import Access
from tests.mqtt_parts import Adhdp, Mosquitto, controller, program, reserve_port
from tests.plant_adapters.mqtt.driving import driven, make_plant

SECRET = "hunter2Secret"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """A password file, and self-signed certificates for the broker and a client."""
    folder = tmp_path_factory.mktemp("keys")
    passwd = [program("mosquitto_passwd"), "-c", "-b", "passwd", "ana", SECRET]
    subprocess.run(passwd, cwd=folder, check=True)
    (folder / "secret").write_text(SECRET + "\n")
    for name in ("broker", "client"):
        options = (
            f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name} "
            f"-addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.crt"
        )
        command = [program("openssl"), *options.split()]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture
def locked(tmp_path, keys):
    """The shipped config with every commented part turned on. Its address is the TLS one."""
    with reserve_port() as reservation:
        port = reservation.getsockname()[1]
        edits = {
            "allow_anonymous true": "",
            "#allow_anonymous": "allow_anonymous",
            "#password_file /etc/mosquitto/adhdp.passwd": f"password_file {keys}/passwd",
            "#listener 8883": f"listener {port} 127.0.0.1",
            **{f"#{key}": key for key in ("certfile", "keyfile", "cafile", "require_cert")},
            "certs/ca.crt": "certs/client.crt",
            "/etc/mosquitto/certs": str(keys),
        }
        with Mosquitto(tmp_path, edits) as broker:
            broker.address = f"127.0.0.1:{port}"
            yield broker


@pytest.fixture
def login(keys):
    files = {"password_file": "secret", "ca_file": "broker.crt"}
    files |= {"cert_file": "client.crt", "key_file": "client.key"}
    return {"username": "ana"} | {key: str(keys / name) for key, name in files.items()}


async def connect(broker, login):
    async with driven(broker, **login) as run:
        await run.until_listening()
        return run.prompt


def as_options(login):
    return [f"--{key.replace('_', '-')}={value}" for key, value in login.items()]


def test_a_game_over_tls_leaves_the_password_in_no_log_or_file(locked, login, tmp_path):
    state_dir = tmp_path / "state"
    by_env = {key: value for key, value in login.items() if key != "password_file"}
    by_env |= {"password_env": "PW", "patience_s": 60}
    with (
        Adhdp(
            "sim", "pursuit", "--broker", locked.address, "--lockstep", *as_options(login)
        ) as sim,
        controller(locked, state_dir, "--seconds", 2, env={"PW": SECRET}, **by_env) as run,
    ):
        assert json.loads(run.finish().stdout)["total_updates"] > 50
        assert SECRET not in run.stdout + run.stderr + sim.stderr
    stored = b"".join(path.read_bytes() for path in state_dir.rglob("*") if path.is_file())
    assert b"password_env" in stored
    assert SECRET.encode() not in stored


def test_a_wrong_password_ends_each_command_with_the_reason(locked, login, tmp_path):
    (tmp_path / "wrong").write_text(f"not-{SECRET}")
    login["password_file"] = str(tmp_path / "wrong")
    plant = {"kind": "mqtt", "broker": locked.address} | login
    with (
        controller(locked, tmp_path / "state", **login) as run,
        Adhdp("sim", "pursuit", "--broker", locked.address, *as_options(login)) as sim,
        Adhdp("check", *(f"--set=plant.{key}={value}" for key, value in plant.items())) as check,
    ):
        for command in (run, sim, check):
            said = command.finish(1).stderr + command.stdout
            assert "refused the user name or password" in said
            assert SECRET not in said


async def test_the_brokers_certificate_is_verified_unless_that_is_turned_off(locked, login):
    del login["ca_file"]
    with pytest.raises(AdhdpError, match=r"not trusted.*ca_file"):
        await connect(locked, login)
    assert "Waiting for states" in await connect(locked, login | {"tls_verify": False})


@pytest.mark.parametrize(
    ("plant", "complaint"),
    [
        ({"password": SECRET}, "password_file"),
        ({"broker": f"ana:{SECRET}@host:1"}, "password_env"),
        ({"broker": f"ana:{SECRET}"}, "HOST:PORT"),
        ({"broker": [f"ana:{SECRET}"]}, "HOST:PORT"),
        ({"broker": "a..b:1"}, "host name"),
        ({"broker": "host:70000"}, "HOST:PORT"),
        ({"password_env": [SECRET]}, "not the password"),
        ({"password_env": SECRET}, "needs a username"),
        ({"username": "ana", "password_env": SECRET}, "holds no password"),
        ({"username": "ana", "password_file": SECRET}, "cannot be read"),
        ({"ca_file": "missing.crt"}, "ca_file cannot be loaded"),
        ({"cert_file": "missing.crt"}, "key_file cannot be loaded"),
        ({"prefix": "a/#"}, "no wildcards"),
        ({"simulator": {"noise": 0.1}}, "adhdp sim pursuit"),
        ({"broker": "embedded", "tls": True}, "no login or TLS"),
        ({"broker": "embedded", "simulator": {"evader_weight": 0.5}}, "no saddle point"),
    ],
)
def test_bad_settings_are_refused_before_connecting_and_repeat_no_secret(plant, complaint):
    plant = {"kind": "mqtt", "broker": "host:1"} | plant
    with pytest.raises(InputError, match=complaint) as refusal:
        make_plant(**parse_config({"plant": plant}).plant.model_dump())
    assert SECRET not in str(refusal.value)


def test_the_simulator_refuses_a_password_on_its_command_line(capsys):
    assert main(["sim", "pursuit", "--broker", "host:1", "--password", SECRET]) == 2
    assert SECRET not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("keys", "address"),
    [({"broker": "host"}, "host:1883"), ({"broker": "[::1]", "tls": True}, "[::1]:8883")],
)
def test_the_port_may_be_left_out(keys, address):
    assert str(Access(**keys).endpoint()) == address
