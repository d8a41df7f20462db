"""An empty store on each kind of server. Here `store_url` is each of them in turn."""

import json
import uuid
from urllib.parse import quote
from urllib.request import ProxyHandler, Request, build_opener

import pytest

from tests.e2e.state.conftest import any_shop, start
from tests.support import store_servers
from tests.support.cluster import wait_for
from tests.support.store_servers import AZURE_ACCOUNT, AZURE_KEY, POSTGRES_PASSWORD, POSTGRES_USER

__all__ = ["any_shop", "start"]


def new_name() -> str:
    return f"state{uuid.uuid4().hex[:12]}"


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture(scope="session")
def seaweedfs_endpoint(tmp_path_factory):
    """It has the bucket `state`, and takes writes."""
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    def is_writable():
        try:
            if not client.list_buckets()["Buckets"]:
                client.create_bucket(Bucket="state")
            return client.put_object(Bucket="state", Key="ready", Body=b"yes")
        except (BotoCoreError, ClientError):
            return False

    with store_servers.seaweedfs(tmp_path_factory.mktemp("seaweedfs")) as port:
        endpoint = f"http://127.0.0.1:{port}"
        config = Config(proxies={}, retries={"total_max_attempts": 1})
        client = boto3.Session("fake", "fake", None, "us-east-1").client(
            "s3", endpoint_url=endpoint, config=config
        )
        wait_for(is_writable, "SeaweedFS to take a write", 120)
        yield endpoint


@pytest.fixture(scope="session")
def gcs_port(tmp_path_factory):
    with store_servers.fake_gcs(tmp_path_factory.mktemp("gcs")) as port:
        yield port


@pytest.fixture(scope="session")
def azurite_port(tmp_path_factory):
    with store_servers.azurite(tmp_path_factory.mktemp("azurite")) as port:
        yield port


@pytest.fixture(scope="session")
def postgres_port():
    with store_servers.postgres() as port:
        yield port


@pytest.fixture
def file_url(tmp_path):
    (tmp_path / "store").mkdir()
    return (tmp_path / "store").as_uri()


@pytest.fixture
def moto_url(bucket_url):
    return bucket_url


@pytest.fixture
def seaweedfs_url(seaweedfs_endpoint, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "fake")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "fake")
    monkeypatch.setenv("AWS_ENDPOINT_URL", seaweedfs_endpoint)
    return f"s3://state/{new_name()}?endpoint={seaweedfs_endpoint}&region=us-east-1&s3ForcePathStyle=true"


@pytest.fixture
def gs_url(gcs_port, monkeypatch):
    address, bucket = f"127.0.0.1:{gcs_port}", new_name()
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", address)
    # pulumi looks for credentials even with an emulator, and would go on to the metadata server.
    fake = dict.fromkeys(("client_id", "client_secret", "refresh_token"), "fake")
    credentials = {"type": "authorized_user", "token_uri": f"http://{address}/token", **fake}
    monkeypatch.setenv("GOOGLE_CREDENTIALS", json.dumps(credentials))
    body, headers = json.dumps({"name": bucket}).encode(), {"Content-Type": "application/json"}
    build_opener(ProxyHandler({})).open(Request(f"http://{address}/storage/v1/b", body, headers)).close()
    return f"gs://{bucket}/team"


@pytest.fixture
def container(azurite_port):
    from azure.storage.blob import ContainerClient

    key = {"account_name": AZURE_ACCOUNT, "account_key": AZURE_KEY}
    with ContainerClient(f"http://127.0.0.1:{azurite_port}/{AZURE_ACCOUNT}", new_name(), key) as client:
        client.create_container()
        yield client


@pytest.fixture
def azblob_url(container, azurite_port, monkeypatch):
    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT", AZURE_ACCOUNT)
    monkeypatch.setenv("AZURE_STORAGE_KEY", AZURE_KEY)
    return f"azblob://{container.container_name}/team?protocol=http&domain=127.0.0.1:{azurite_port}"


@pytest.fixture
def database(postgres_port):
    """A connection to a new database."""
    import psycopg

    login = {"host": "127.0.0.1", "port": postgres_port, "user": POSTGRES_USER, "password": POSTGRES_PASSWORD}
    with psycopg.connect(**login, dbname="postgres", autocommit=True) as server:
        server.execute(f"CREATE DATABASE {(name := new_name())}")
        with psycopg.connect(**login, dbname=name, autocommit=True) as connection:
            yield connection
        server.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def postgres_url(database, planted):
    """Its password is planted, so a test fails if that is printed or stored."""
    planted.add(POSTGRES_PASSWORD)
    login = f"{POSTGRES_USER}:{planted.add(quote(POSTGRES_PASSWORD, safe=''))}"
    return f"postgres://{login}@127.0.0.1:{database.info.port}/{database.info.dbname}?sslmode=disable"


@pytest.fixture(params=["file", "moto", "seaweedfs", "gs", "azblob", "postgres"])
def store_url(request):
    return request.getfixturevalue(f"{request.param}_url")
