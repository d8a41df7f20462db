"""An S3 server on loopback, and a fixture that runs a test on each kind of store."""

import logging
import uuid

import pytest

from tests.support.serving import running


@pytest.fixture(scope="session")
def s3_endpoint():
    from moto.moto_server.werkzeug_app import create_backend_app
    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    # One request at a time: moto checks a write's condition and then writes, where S3 does both in one step.
    with running(make_server("127.0.0.1", 0, create_backend_app("s3"), threaded=False)) as server:
        yield server.url


@pytest.fixture
def bucket_url(s3_endpoint, monkeypatch, home):
    """An empty bucket, named as Pulumi takes it."""
    from urllib.request import ProxyHandler, Request, build_opener

    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "fake")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "fake")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_endpoint)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    bucket = f"state-{uuid.uuid4().hex[:12]}"
    build_opener(ProxyHandler({})).open(Request(f"{s3_endpoint}/{bucket}", method="PUT")).close()
    return f"s3://{bucket}/team?endpoint={s3_endpoint}&region=us-east-1&s3ForcePathStyle=true"


@pytest.fixture(params=["file", "s3"])
def store_url(request, tmp_path):
    if request.param == "s3":
        return request.getfixturevalue("bucket_url")
    (tmp_path / "store").mkdir()
    return (tmp_path / "store").as_uri()
