"""S3 servers that can't lock, and the region."""

import pytest
from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import make_server

from engine.model.errors import LockedError, StoreError
from engine.state.backend import StoreBackend
from tests.support.serving import running


@pytest.fixture
def server():
    """moto, blind to the headers in `ignored`. `signatures` has each request's Authorization."""
    app = create_backend_app("s3")

    def answer(environ, start):
        httpd.signatures.append(environ.get("HTTP_AUTHORIZATION"))
        for header in httpd.ignored:
            environ.pop(f"HTTP_{header.upper().replace('-', '_')}", None)
        return app(environ, start)

    with running(make_server("127.0.0.1", 0, answer)) as httpd:
        httpd.ignored, httpd.signatures = [], []
        yield httpd


@pytest.fixture
def url(bucket_url, server):
    return f"{bucket_url.partition('?')[0]}?endpoint={server.url}&s3ForcePathStyle=true"


@pytest.mark.parametrize("header", ["If-None-Match", "If-Match"])
def test_a_server_that_ignores_a_condition_is_refused_and_nothing_is_left(server, url, header):
    server.ignored = [header]
    state = StoreBackend.open(url).stack("shop", "dev")

    with pytest.raises(StoreError, match=f"ignores {header} on writes"):
        state.lock().acquire()

    assert state.store.listing(".pulumi") == {}


def test_such_a_server_is_not_made_to_overwrite_someone_elses_lock(server, url):
    held = StoreBackend.open(url).stack("shop", "dev").lock()
    held.acquire()
    server.ignored = ["If-None-Match", "If-Match"]

    with pytest.raises(LockedError):
        StoreBackend.open(url).stack("shop", "dev").lock().acquire()

    held.verify()
    held.release()


@pytest.mark.parametrize(("option", "region"), [("", "eu-west-1"), ("&region=eu-north-1", "eu-north-1")])
def test_aws_region_comes_after_the_url_and_before_the_default(server, url, monkeypatch, option, region):
    monkeypatch.setenv("AWS_REGION", "eu-west-1")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-west-2")

    StoreBackend.open(url + option).store.get("absent")

    assert f"/{region}/s3/" in server.signatures[0]
