"""Against node-opcua, a server that shares no code with the client."""

import asyncio
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from cryptography import x509

from plantsense.live.checking import check
from tests.live import models
from tests.live.rig import free_port, linked, make_site, opcua, query
from tests.live.servers import make_certificate

LOOP = {"mode": "closed", "permissive": "permit", "setpoint": "aim", "rate_limit": 6}
HEALTH = {"heartbeat": "s=heartbeat", "status": "s=status"}


@contextmanager
def node_server(folder, *arguments):
    node = shutil.which("node")
    if not node or subprocess.run([node, "-p", "require.resolve('node-opcua-server')"]).returncode:
        pytest.skip("node-opcua-server is not in NODE_PATH")
    port, script = free_port(), Path(__file__).with_name("node_server.js")
    words, pipe = [node, script, folder, str(port), *arguments], subprocess.PIPE
    with subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True) as process:
        try:
            assert "ready\n" in process.stdout
            yield SimpleNamespace(url=f"opc.tcp://127.0.0.1:{port}", store=folder / "pki")
        finally:
            process.kill()


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with node_server(tmp_path_factory.mktemp("node"), "None,SignAndEncrypt") as server:
        yield server


def tank_site(folder, url, write, **link):
    tank = models.controller(), LOOP | {"write": HEALTH | write}
    return make_site(folder, {"tank": tank}, opcua(url, **link), cycle="5s", read_only=False)


async def problems_of(site):
    return "\n".join((await asyncio.to_thread(check, site))[1])


async def trust_the_client(server, site):
    """As an administrator does. The server may reject the file again before it notices the move."""
    trusted = server.store / "trusted" / "certs"
    for attempt in range(15):
        for file in [*(server.store / "rejected").glob("*.pem"), *trusted.glob("*.pem")]:
            file.replace(trusted / f"client-{attempt}.pem")
        await asyncio.sleep(0.3 * (attempt + 1))
        if "refused this client" not in (problems := await problems_of(site)):
            break
    return problems


@pytest.mark.parametrize(
    ("output", "follows"), [("slow", True), ("real", True), ("write-only", True), ("deaf", False)]
)
async def test_a_controller_stays_engaged_on_any_node_that_takes_its_writes(
    node, tmp_path, output, follows
):
    site = tank_site(tmp_path, node.url, {"output": f"s={output}"}, read_back_timeout="2.5s")
    async with linked(site) as rig:
        for cycle in range(16):
            plant = {"s=pH": 7 + cycle / 99, "s=base": 15.6 + cycle / 99, "s=permit": cycle > 1}
            await rig.link.write({address: float(value) for address, value in plant.items()})
            await rig.cycle()
            await asyncio.sleep(0.25 * (output in ("slow", "deaf")))
        assert rig["tank"].engagement.engaged == follows
    outcomes = query(site, "SELECT outcome FROM writes WHERE address = ?", f"s={output}")
    assert follows or outcomes[-1] == ("read back as 0.0",)


async def test_abstract_integer_nodes_are_written(node, tmp_path):
    async with linked(tank_site(tmp_path, node.url, {"output": "s=real"})) as rig:
        values = {"s=integer": 7, "s=unsigned": 9}
        assert await rig.link.write(values) == dict.fromkeys(values, "ok")


async def test_check_finds_outputs_that_cannot_be_written(node, tmp_path):
    write = {
        "output": "s=int16",
        "advice": "s=array",
        "engaged": "s=unsigned",
        "status": "s=integer",
    }
    site = tank_site(tmp_path, node.url, write)
    assert (await problems_of(site)).splitlines() == [
        "link plant: output (s=int16): the node holds whole numbers, but this valve needs steps "
        "of 0.3 or less",
        "link plant: advice (s=array): the node is an array",
    ]
    states = models.classifier(), {"write": {"label": "s=real", "status": "s=status"}}
    site = make_site(tmp_path, {"states": states}, opcua(node.url))
    assert "label (s=real): a Double node cannot hold" in await problems_of(site)


async def test_each_certificate_problem_is_named(node, tmp_path):
    def site(**link):
        return tank_site(tmp_path, node.url, {"output": "s=real"}, **link)

    shutil.copy(node.store / "own" / "certs" / "certificate.pem", tmp_path / "plant.pem")
    make_certificate(tmp_path, "earlier")
    assert "has been renewed" in await problems_of(site(server_certificate="earlier.pem"))
    secure = {"server_certificate": "plant.pem"}
    other_policy = site(policy="Aes256Sha256RsaPss", **secure)
    assert 'offers only policy = "Basic256Sha256"' in await problems_of(other_policy)
    assert "plantsense-client.der to its trusted" in await problems_of(site(**secure))
    assert await trust_the_client(node, site(**secure)) == ""
    make_certificate(tmp_path, "old", days_left=-3)
    expired = site(certificate="old.pem", private_key="old-key.pem", **secure)
    assert "cannot connect: the certificate" in await problems_of(expired)

    own = x509.load_der_x509_certificate((tmp_path / "plantsense-client.der").read_bytes())
    assert not own.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    assert own.not_valid_before_utc.year == 2000


def test_a_server_that_only_signs_and_whose_certificate_has_expired(tmp_path, call):
    files = make_certificate(tmp_path, "plant", days_left=-400)
    with node_server(tmp_path, "Sign", *files) as server:

        def site(**link):
            return tank_site(tmp_path, server.url, {"output": "s=real"}, **link)

        assert "set server_certificate" in call(problems_of(site()))
        assert "with encrypt = false" in call(problems_of(site(server_certificate="plant.pem")))
        signed = site(server_certificate="plant.pem", encrypt=False)
        assert "refused this client" in call(problems_of(signed))
        (problem,) = call(trust_the_client(server, signed)).splitlines()
        assert "plant.pem expired on" in problem
