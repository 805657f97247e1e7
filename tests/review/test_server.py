import socket

import pytest

from unsweep.errors import InputError
from unsweep.review import Review, Server
from unsweep.review.server import make_app

OWN = {"Authorization": "Bearer secret", "Host": "127.0.0.1:8000"}


@pytest.fixture
def client(review):
    """Calls the application in this process, with no socket."""
    return make_app(review, "secret").test_client()


def ask(client, review, name, **body):
    return client.post(f"/api/{name}", json={"edition": review.index.edition} | body, headers=OWN)


def listed(client, review):
    return ask(client, review, "select", text="", label="", sort="", descending=False).json["list"]


@pytest.mark.parametrize(
    "change",
    [
        {"Authorization": ""},
        {"Authorization": "Bearer sécret"},
        {"Host": "elsewhere.invalid:8000"},
        {"Host": "127.0.0.1.invalid"},
        {"Origin": "http://elsewhere.invalid"},
        {"Origin": "http://127.0.0.1:8001"},
        {"Origin": "null"},
    ],
)
def test_strangers_can_neither_read_nor_label(client, review, change):
    body = {"edition": review.index.edition, "list": listed(client, review)}
    body |= {"place": 0, "label": "noise"}
    for headers, status in ((OWN | change, 403), (OWN | {"Origin": "http://127.0.0.1:8000"}, 200)):
        for path in ("/", "/api/labels.csv"):
            assert client.get(path, headers=headers).status_code == status
        assert client.post("/api/label", json=body, headers=headers).status_code == status
        assert review.counts()["noise"] == (status == 200)


def test_no_file_is_served_by_name(client):
    for path in ("/labels.sqlite", "/../known.csv", "/static/../../known.csv", "/%2e%2e/known.csv"):
        assert client.get(path, headers=OWN).status_code == 404


def test_bad_requests_are_refused(client, review):
    key = listed(client, review)
    for body in ({"place": -1}, {"place": 150}, {"place": "0"}, {"label": "x"}, {"label": 1}):
        body = {"list": key, "place": 0, "label": "noise"} | body
        assert ask(client, review, "label", **body).status_code == 400
    assert ask(client, review, "candidate", rank=10**30).status_code == 400
    assert review.counts()["unlabelled"] == 150


def test_a_page_from_before_a_rerun_cannot_label(client, review, make):
    body = {"edition": review.index.edition, "list": listed(client, review), "place": 0}
    make.write(review.folder, make.beam("b.fil", [make.burst(1, 2, 30)]))
    assert "run again" in ask(client, review, "candidate", rank=2).json["error"]
    client.get("/", headers=OWN)
    assert ask(client, review, "label", label="noise", **body).status_code == 409


def test_a_run_with_no_candidates_opens(make, tmp_path):
    with Review(make.write(tmp_path, make.beam("a.fil", []))) as review:
        client = make_app(review, "secret").test_client()
        key = listed(client, review)
        assert ask(client, review, "page", list=key, start=0).json == {"rows": []}
        assert ask(client, review, "scatter", list=key, across="").json["x"] == []


def test_it_listens_on_loopback_and_says_if_its_port_is_taken(review):
    server = Server(review)
    assert server._server.socket.getsockname() == ("127.0.0.1", server.port)
    server._server.close()
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="port"):
        Server(review, taken.getsockname()[1])
