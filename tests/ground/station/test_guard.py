"""Who is served what. `--lan` is tried on loopback alone."""

import asyncio
import socket
from contextlib import closing
from itertools import product

import aiohttp
import cv2
import pytest
from aiohttp import WSMsgType

from skytrail.errors import SkytrailError
from skytrail_ground.station import keys, wire
from skytrail_ground.station.guard import COOKIE
from skytrail_ground.station.pages import MAX_PAGES
from skytrail_ground.station.uplink import Uplink
from tests.ground.station.field import Station

CLIP = bytes(range(256)) * 8
UPGRADE = {
    "Upgrade": "websocket",
    "Connection": "Upgrade",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with closing(Station(tmp_path_factory.mktemp("shoot") / "día 1")) as station:
        (clips := station.shoot / "results/clips").mkdir(parents=True)
        (clips / "clip-1.mp4").write_bytes(CLIP)
        (clips / "link.mp4").symlink_to(station.shoot / "station.json")
        (clips.parent / "runs.csv").touch()
        yield station


@pytest.fixture(scope="module")
def lan(tmp_path_factory):
    with closing(Station(tmp_path_factory.mktemp("shoot"), "--lan", "--address", "127.0.0.1")) as station:
        yield station
    assert keys.token() not in station.said
    for path in filter(lambda path: path.is_file(), station.shoot.rglob("*")):
        assert keys.token().encode() not in path.read_bytes()


@pytest.mark.parametrize("origin", [None, "null", "http://other.test", "http://127.0.0.1:1"])
def test_no_other_page_can_command_or_listen(home, origin):
    for path in ("/stop", "/pick", "/name"):
        assert home.ask(path, {}, Origin=origin).status == 403
    for path in ("/state", "/picture"):
        assert home.ask(path, Origin=origin, **UPGRADE).status == 403


def test_a_name_that_was_pointed_here_is_refused_and_nobody_may_frame_the_page(home):
    for host in (f"other.test:{home.port}", f"127.0.0.1.other.test:{home.port}"):
        assert home.ask("/", Host=host).status == 403
        assert home.ask("/stop", {}, Host=host, Origin=f"http://{host}").status == 403
    page = home.ask("/", Host=f"localhost:{home.port}")
    assert (page.status, page.getheader("Content-Security-Policy")) == (200, "frame-ancestors 'none'")


def test_clips_are_seekable_and_nothing_else_is_served(home):
    part = home.ask("/report/clips/clip-1.mp4", Range="bytes=100-299")
    assert (part.status, part.getheader("Content-Type"), part.body) == (206, "video/mp4", CLIP[100:300])
    for path in (
        "runs.csv",
        "../station.json",
        "..%2fstation.json",
        "clips/link.mp4",
        "clips/",
        "report.html",
    ):
        assert home.ask(f"/report/{path}").status == 404
    assert home.ask("/station.json").status == 404


def test_bad_commands_change_nothing(home):
    bodies = ("", "[", "\xff", '{"key": 1}', {"key": 1, "name": "x" * 201}, "[" * 4000, "x" * 5000)
    assert [home.ask("/name", body).status for body in bodies] == [400] * 6 + [413]
    assert home.ask("/name", {"key": 1, "name": "Anna"}).status == 404
    assert home.ask("/stop", {}).status == 409


def test_the_qr_code_lets_a_tablet_in_and_nobody_else(lan):
    code = cv2.imread(str(keys.private_folder() / keys.QR_CODE))
    link = f"{lan.url}/?token={keys.token()}"
    assert link in [
        finder.detectAndDecode(code)[0] for finder in (cv2.QRCodeDetector(), cv2.QRCodeDetectorAruco())
    ]
    assert keys.private_folder().stat().st_mode & 0o077 == 0
    for path in (
        "/",
        "/?token=",
        "/?token=%C3%A9",
        "/day",
        "/report/report.html",
        f"/?token={keys.node_key()}",
    ):
        assert lan.ask(path).status == 401
    assert lan.ask("/stop", {}).status == lan.ask("/state", Origin=lan.url, **UPGRADE).status == 401
    welcome = lan.ask(link.removeprefix(lan.url))
    assert (welcome.status, welcome.getheader("Location")) == (303, "/")
    cookie = welcome.getheader("Set-Cookie").partition(";")[0]
    assert lan.ask("/day", Cookie=cookie).status == 200
    assert lan.ask("/stop", {}, Cookie=cookie, Origin="http://other.test").status == 403


def test_garbage_is_not_logged(lan):
    for garbage in (f"GET /?token={keys.token()} NONSENSE\r\n\r\n".encode(), bytes(range(256)) * 50):
        with socket.create_connection(("127.0.0.1", lan.port)) as connection:
            connection.sendall(garbage)
            assert b" 400 " in connection.recv(100)
    assert lan.ask("/day", Cookie=f"{COOKIE}={keys.token()}").status == 200


@pytest.mark.parametrize(
    ("name", "key", "why"),
    [("a", "0", "refused the key"), ("../a", None, "letters"), ("Drone", None, "letters")],
)
def test_a_node_needs_the_key_and_a_name_that_is_safe(home, name, key, why):
    with pytest.raises(SkytrailError, match=why):
        asyncio.run(Uplink(home.url, key or keys.node_key(), str).run(name, (640, 480), None))
    assert home.state()["cameras"] == []


def test_a_node_that_sends_rubbish_and_repeats_records_each_good_frame_once(home):
    async def talk():
        headers = {"Authorization": f"Bearer {keys.node_key()}"}
        async with (
            aiohttp.ClientSession(headers=headers) as session,
            session.ws_connect(home.url + wire.PATH) as node,
        ):
            await node.send_json({"name": "Ziel ü", "started": 1, "size": [640, 480]})
            sent = False
            while (ping := await node.receive_json())["stored_s"] != (sent and sent - 0.1) or not sent:
                now_s = 5000 + asyncio.get_running_loop().time()
                await node.send_json(
                    {"kind": "pong", "asked_ns": ping["asked_ns"], "now_s": now_s, "filming": 1}
                )
                if ping["ready"] and not sent and ping["asked_ns"] > 1e9:
                    sent, person = now_s - 0.1, [10, 20, 3, 4, 1]
                    await node.send_bytes(bytes(range(256)))
                    for frame in (
                        [sent, [[float("nan"), *person[1:]]]],
                        [sent, [person] * 17],
                        [sent + 500, [person]],
                        *[[sent, [person]]] * 2,
                        [sent - 0.1, [person]],
                    ):
                        await node.send_json({"kind": "frames", "frames": [frame]})

    asyncio.run(asyncio.wait_for(talk(), 60))
    _, *rows = (home.shoot / "Ziel ü/points.csv").read_text().splitlines()
    assert [row.partition(",")[2] for row in rows] == ["10.00,20.00,3.00,4.00,1"] * 2


def test_a_folder_in_use_or_of_other_files_is_refused(home, run_skytrail, tmp_path):
    (tmp_path / "notes.txt").touch()
    for folder, why in ((home.shoot, "another station is recording"), (tmp_path, "no station wrote")):
        result = run_skytrail("station", "--out", folder, "--port", 0)
        assert (result.returncode, result.stderr.count("\n")) == (1, 1)
        assert why in result.stderr


def test_garbage_on_a_pages_sockets_changes_nothing_and_too_many_pages_are_refused(home):
    async def talk():
        async with aiohttp.ClientSession(headers={"Origin": home.url}) as session:
            for path, garbage in product(("/state", "/picture"), (bytes(range(60)), "x" * 65, b"x" * 10**5)):
                async with session.ws_connect(home.url + path) as page:
                    await (page.send_str if isinstance(garbage, str) else page.send_bytes)(garbage)
                    assert (await page.receive()).type not in (WSMsgType.TEXT, WSMsgType.BINARY)
            pages = []
            with pytest.raises(aiohttp.WSServerHandshakeError, match="503"):  # noqa: PT012
                while len(pages) <= MAX_PAGES:
                    pages.append(await session.ws_connect(f"{home.url}/picture"))
            await asyncio.gather(*(page.close() for page in pages))

    before = home.ask("/day").body
    asyncio.run(asyncio.wait_for(talk(), 60))
    assert (home.ask("/day").body, home.state()["stopped"]) == (before, [])
