"""PostgreSQL: Pulumi's table, its URL options, and the password, which `postgres_url` plants."""

import base64
import json
import re
import socket

import pytest

from engine.api.project import OpenProject
from engine.model.errors import StoreError
from engine.state.backend import StoreBackend, open_store
from tests.state.test_stores import KEY
from tests.support.projects import Shop
from tests.support.store_servers import POSTGRES_PASSWORD, POSTGRES_USER


def tables(database) -> list[str]:
    query = "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname !~ '^(pg_|information_)'"
    return [name for (name,) in database.execute(query)]


def without_password(url: str) -> str:
    return re.sub(r":[^:]*@", "@", url)


def test_the_first_write_creates_pulumis_table_and_reading_creates_nothing(postgres_url, database):
    store = open_store(postgres_url)
    assert (store.get(KEY), StoreBackend(store).stack_names("shop"), tables(database)) == (None, [], [])

    store.put(KEY, b"\xff{}")

    columns = "SELECT column_name, udt_name FROM information_schema.columns WHERE table_name = 'pulumi_state'"
    assert dict(database.execute(columns).fetchall()) == {
        "key": "text",
        "data": "json",
        "updated_at": "timestamptz",
    }
    rows = database.execute("SELECT key, data FROM pulumi_state").fetchall()
    assert rows == [(f"{database.info.dbname}/{KEY}", {"data": "/3t9"})]


def test_a_row_that_another_tool_changed_is_read_and_not_overwritten(postgres_url, database):
    store = open_store(postgres_url)
    ours = store.put_if(KEY, b"ours", None)
    database.execute(
        "UPDATE pulumi_state SET data = %s", [json.dumps({"data": base64.b64encode(b"theirs").decode()})]
    )

    assert store.put_if(KEY, b"stale", ours) is None
    assert store.get(KEY).data == b"theirs"
    assert store.put_if(KEY, b"fresh", store.get(KEY).tag)

    database.execute("UPDATE pulumi_state SET data = '{}'")
    with pytest.raises(StoreError, match='no field "data"'):
        store.get(KEY)


def test_the_table_the_prefix_and_the_servers_settings_come_from_the_url(postgres_url, database):
    database.execute("CREATE SCHEMA infra")
    open_store(f"{postgres_url}&table=Team_State&search_path=infra,+public&prefix=org/").put(KEY, b"1")
    assert tables(database) == ["infra.team_state"]
    assert database.execute("SELECT key FROM infra.team_state").fetchall() == [
        (f"org/{database.info.dbname}/{KEY}",)
    ]


def test_the_whole_address_may_come_from_the_environment(database, monkeypatch):
    variables = {"HOST": "127.0.0.1", "PORT": database.info.port, "DATABASE": database.info.dbname}
    for name, value in {
        **variables,
        "USER": POSTGRES_USER,
        "PASSWORD": POSTGRES_PASSWORD,
        "SSLMODE": "disable",
    }.items():
        monkeypatch.setenv(f"PG{name}", str(value))
    open_store("postgres://").put(KEY, b"1")
    assert database.execute("SELECT key FROM pulumi_state").fetchall() == [(KEY,)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (":fake", ":wrong", "password authentication failed"),
        ("/state", "/absent", r'database "absent\w+" does not exist'),
        ("?sslmode=disable", "", "does not support SSL"),
        ("disable", "disable&colour=red", 'unrecognized configuration parameter "colour"'),
        ("disable", "disable&default_transaction_read_only=on", "read-only transaction"),
    ],
)
def test_a_refusal_is_one_line_and_nothing_is_written(postgres_url, database, planted, old, new, message):
    with pytest.raises(StoreError, match=rf"^can't [^\n]*{message}[^\n]*\Z") as raised:
        StoreBackend.open(postgres_url.replace(old, new)).stack("shop", "dev").lock().acquire()
    planted.saw("the error", str(raised.value))
    assert tables(database) == []


def test_a_server_that_is_down_is_a_store_error():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(StoreError, match=r"Connection refused\Z"):
            open_store(f"postgres://127.0.0.1:{deaf.getsockname()[1]}/state").get(KEY)


def test_stores_share_a_connection_and_replace_one_that_the_server_closed(postgres_url, database):
    ours = "FROM pg_stat_activity WHERE application_name = 'stackdeck' AND datname = current_database()"
    stores = [open_store(postgres_url) for _ in range(5)]
    [tag] = filter(None, [store.put_if(KEY, b"1", None) for store in stores])

    assert database.execute(f"SELECT pg_terminate_backend(pid, 60000) {ours}").fetchall() == [(True,)]

    assert stores[0].put_if(KEY, b"2", tag) == stores[1].get(KEY).tag


def test_only_the_login_file_has_the_password(postgres_url, backend, tmp_path, home, planted, monkeypatch):
    monkeypatch.delenv("PULUMI_BACKEND_URL")
    planted.allow(login := home / "stackdeck/login.json")
    shop, shown = Shop(tmp_path / "shop"), without_password(postgres_url)
    shop.write('pulumi.export("port", 5432)')

    said = shop.run("login", postgres_url)
    assert f"Logged in to {shown}." in said.stdout + said.stderr
    assert login.stat().st_mode & 0o777 == 0o600
    assert shop.json("whoami")["url"] == shown
    project = OpenProject(shop.folder)
    for name in "prod", "dev":
        project.create_stack(name)
    assert shown in shop.run("preview", "--save-plan", "plan.json").stdout
    shop.run("up", "--yes", "--debug", "--plan", "plan.json")
    assert shown in shop.run("stack").stdout
    assert shown in shop.run("stack", "select", "absent", status=1).stderr

    # The selection doesn't depend on where the password comes from.
    monkeypatch.setenv("PULUMI_BACKEND_URL", shown)
    monkeypatch.setenv("PGPASSWORD", POSTGRES_PASSWORD)
    assert OpenProject(shop.folder).selected() == "dev"
    store = open_store(shown)
    for key in *store.listing(".pulumi"), *store.listing(".stackdeck"):
        planted.saw(key, store.get(key).data)

    shop.run("logout")
    assert "postgres" not in login.read_text()
