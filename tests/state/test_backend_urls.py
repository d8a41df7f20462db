"""The URLs of Google Cloud Storage, Azure Blob Storage and PostgreSQL. No test here makes a request."""

import json
import subprocess
import sys

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from engine.model.backend_url import public_url, split_secrets
from engine.model.errors import MissingExtraError, StackdeckError
from engine.project.login import with_known_password
from engine.state.backend import open_store
from engine.state.remote import key_prefix


@pytest.mark.parametrize(
    ("url", "public", "password"),
    [
        ("postgres://app:hunter22@db:5432/state?table=t", "postgres://app@db:5432/state?table=t", "hunter22"),
        ("postgres://app:a%2Fb+c:d@e[@db/state", "postgres://app@db/state", "a/b+c:d@e["),
        ("postgres://:hunter22@[::1]:5432,db/state", "postgres://[::1]:5432,db/state", "hunter22"),
        ("postgres://db?password=a%26b&user=app@db&sslpassword=c", "postgres://db?user=app@db", "a&b"),
        ("postgres://app@db/state", "postgres://app@db/state", None),
        ("postgres://", "postgres://", None),
    ],
)
def test_the_password_is_taken_out_of_a_url(url, public, password):
    assert (public_url(url), split_secrets(url).secrets.get("password")) == (public, password)


@pytest.mark.parametrize(
    "url",
    [
        "postgres://app:hunter/22@db/state",
        "postgres://app:22/hunter@db/state",
        "postgres://app:hunter#22@db/state",
        "postgres://app:hunter?a=22@db/state",
        "postgres://app:hunter22/state",
        "postgres://db/state?password=22&hunter",
        "postgres://db:5432/state?password=hunter@22#",
        "postgres:/app:hunter22@db/state",
        "postgresql://app:[hunter22@db/state",
        "app:hunter22@db/state",
        "host=db password=hunter22",
    ],
)
def test_a_mistyped_url_is_refused_without_showing_its_password(url):
    with pytest.raises(StackdeckError) as raised:
        open_store(url)
    assert "hunter" not in f"{raised.value} {public_url(url)}"


@pytest.mark.parametrize(
    "url", ["file:///a:b@c", "s3://state/a:b@c?endpoint=http://h:1", "https://api.pulumi.com", "state"]
)
def test_other_urls_are_shown_as_they_are(url):
    assert public_url(url) == url


def test_a_recorded_url_gets_the_password_of_the_same_backend_only(monkeypatch):
    monkeypatch.setenv("PULUMI_BACKEND_URL", "postgres://app:hunter22@db/state")
    assert with_known_password("postgres://app@db/state") == "postgres://app:hunter22@db/state"
    assert with_known_password("postgres://app@other/state") == "postgres://app@other/state"


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("gs://state?colour=red", '"colour" is not supported'),
        ("gs://state?anonymous=perhaps", '"anonymous" must be true or false'),
        ("gs://[state", "not a backend URL"),
        ("gs:///state", "name of a bucket"),
        ("azblob://shop:key@state", "no login or port"),
        ("azblob://state?key=one", '"key" is not supported'),
        ("azblob://state", "needs a storage account"),
        ("azblob://state?storage_account=a.b/c", "not a storage account's name"),
        ("azblob://state?storage_account=shop&protocol=ftp", "must be http or https"),
        ("postgres://127.0.0.1/state?table=infra.state", '"table" must be a plain name'),
        ("postgresql://127.0.0.1/state", "postgresql:// is not supported"),
    ],
)
def test_a_bad_option_is_refused_by_name(url, message):
    with pytest.raises(StackdeckError, match=message):
        open_store(url)


@pytest.mark.parametrize(
    ("url", "options", "prefix"),
    [
        ("gs://b", {}, ""),
        ("gs://b/", {"prefix": "org/"}, "org/"),
        ("gs://b/a%20b/", {"prefix": "x"}, "xa b/"),
    ],
)
def test_keys_start_with_the_prefix_and_then_the_path(url, options, prefix):
    assert key_prefix(url, options) == prefix


@pytest.mark.parametrize(
    ("options", "address"),
    [
        ({}, "https://shop.blob.core.windows.net"),
        ({"storage_account": "data", "domain": "blob.example"}, "https://data.blob.example"),
        ({"cdn": "true", "domain": "cdn.example"}, "https://cdn.example"),
        ({"localemu": "1", "domain": "azurite:10000", "protocol": "http"}, "http://azurite:10000/shop"),
    ],
)
def test_azures_address_comes_from_the_options_and_then_the_environment(monkeypatch, options, address):
    from engine.state.azblob import service_url

    monkeypatch.setenv("AZURE_STORAGE_ACCOUNT", "shop")
    assert service_url(options, "AccountName=unused") == address


def test_google_credentials_come_before_a_token_and_that_before_a_key_file(monkeypatch, tmp_path):
    from engine.state.gcs import find_credentials

    key = rsa.generate_private_key(65537, 2048).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    account = {"type": "service_account", "project_id": "shop", "token_uri": "http://127.0.0.1:1"}
    account["private_key"] = key.decode()
    (tmp_path / "key.json").write_text(json.dumps(account | {"client_email": "file@shop.test"}))

    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "key.json"))
    assert find_credentials().service_account_email == "file@shop.test"
    monkeypatch.setenv("GOOGLE_OAUTH_ACCESS_TOKEN", "fake-token")
    assert find_credentials().token == "fake-token"
    monkeypatch.setenv("GOOGLE_CREDENTIALS", json.dumps(account | {"client_email": "text@shop.test"}))
    assert find_credentials().service_account_email == "text@shop.test"

    for broken in "key.json", "[]", json.dumps(account):
        monkeypatch.setenv("GOOGLE_CREDENTIALS", broken)
        with pytest.raises(StackdeckError, match=r"^GOOGLE_CREDENTIALS doesn't hold the JSON"):
            find_credentials()


@pytest.mark.parametrize(
    ("scheme", "module", "client"),
    [
        ("gs", "gcs", "google.cloud.storage"),
        ("azblob", "azblob", "azure.storage.blob"),
        ("postgres", "postgres", "psycopg"),
    ],
)
def test_a_missing_client_is_reported_with_the_command_that_installs_it(monkeypatch, scheme, module, client):
    monkeypatch.delitem(sys.modules, f"engine.state.{module}", raising=False)
    monkeypatch.setitem(sys.modules, client, None)
    extra = {"gs": "gcp", "azblob": "azure"}.get(scheme, scheme)
    with pytest.raises(MissingExtraError, match=f"`{extra}`: {client} is missing") as raised:
        open_store(f"{scheme}://state")
    assert f"'.[{extra}]'" in raised.value.diagnostic.hint


def test_no_client_is_imported_for_a_folder():
    script = (
        "import sys, engine.api.project, engine.api.login as api; api.log_in('file://~'); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert {"boto3", "psycopg", "azure", "google.cloud.storage"}.isdisjoint(loaded.split())
