import http.client
import queue
from contextlib import closing
from urllib.parse import urlsplit

import psutil
import pytest

pytest.importorskip("websockets")

from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

from conformance.hosts.chromium.server import PageServer


@pytest.fixture
def received():
    return queue.SimpleQueue()


@pytest.fixture
def server(received):
    with closing(PageServer(received.put)) as server:
        yield server


def get(server, path="/{secret}/index.html", **headers):
    url = urlsplit(server.url)
    with closing(http.client.HTTPConnection(url.netloc)) as connection:
        connection.request("GET", path.format(secret=url.path.split("/")[1]), headers=headers)
        response = connection.getresponse()
        return response.status, response.headers["Content-Type"], response.read().decode()


def open_socket(server, origin="http://{host}", path="/{secret}/socket"):
    url = urlsplit(server.url)
    address = f"ws://{url.netloc}{path.format(secret=url.path.split('/')[1])}"
    return connect(address, origin=origin and origin.format(host=url.netloc), proxy=None, open_timeout=60)


def test_it_listens_on_loopback_only(server):
    port = urlsplit(server.url).port
    listening = [each.laddr for each in psutil.Process().net_connections() if each.status == "LISTEN"]
    assert [each.ip for each in listening if each.port == port] == ["127.0.0.1"]


def test_it_serves_the_page(server):
    status, kind, text = get(server, "/{secret}/worklet.js")
    assert (status, kind) == (200, "text/javascript; charset=utf-8")
    assert "registerProcessor" in text


@pytest.mark.parametrize(
    "path",
    ["/", "/index.html", "//index.html", "/x{secret}/index.html", "/{secret}/../server.py", "/{secret}/"],
)
def test_it_serves_nothing_else(server, path):
    assert get(server, path)[0] == 403


@pytest.mark.parametrize("header", [{"Host": "other.invalid"}, {"Origin": "http://other.invalid"}])
def test_it_serves_no_other_site(server, header):
    assert get(server, **header)[0] == 403


@pytest.mark.parametrize(
    "wrong",
    [{"origin": None}, {"origin": "null"}, {"origin": "http://{host}0"}, {"path": "/wrong/socket"}],
    ids=str,
)
def test_a_stranger_is_refused_and_does_not_keep_the_page_out(server, received, wrong):
    with pytest.raises(InvalidStatus, match="403"):
        open_socket(server, **wrong)
    with open_socket(server) as page:
        page.send("hello")
        assert received.get(timeout=60) == "hello"
        server.send(b"welcome")
        assert page.recv(60) == b"welcome"
    assert received.get(timeout=60) is None


def test_there_is_only_one_page(server):
    with open_socket(server), pytest.raises(InvalidStatus, match="403"):
        open_socket(server)


def test_each_server_has_a_secret_of_its_own(server, received):
    with closing(PageServer(received.put)) as other:
        assert get(other, urlsplit(server.url).path)[0] == 403
