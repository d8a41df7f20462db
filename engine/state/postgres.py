"""A store in a PostgreSQL table: `postgres://USER@HOST/DATABASE?table=...`.

The table is Pulumi's: a row for each file, whose `data` is `{"data": BASE64}`. Pulumi takes the URL's path for a
folder as well as for the database, so every key starts with the database's name. The first write creates the
table. Each call is one statement, and so one transaction. A row's tag is the SHA-256 of its file.
"""

import base64
import hashlib
import os
import re
import threading
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, ClassVar, NamedTuple
from urllib.parse import parse_qsl

import psycopg
from psycopg import errors, sql
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from engine.model.backend_url import split_secrets
from engine.model.errors import StackdeckError
from engine.state.remote import (
    CONNECT_SECONDS,
    READ_SECONDS,
    ConditionalWrite,
    RemoteStore,
    first_line,
    key_prefix,
)
from engine.state.store import Blob

_CREATE = """
CREATE TABLE IF NOT EXISTS {table} (
    key text PRIMARY KEY, data json NOT NULL, updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX IF NOT EXISTS {index} ON {table} (key text_pattern_ops)
"""
_READ = "SELECT data->>'data' FROM {table} WHERE key = %s"
_LIST = "SELECT key, extract(epoch FROM updated_at)::float8 FROM {table} WHERE key LIKE %s"
_INSERT = "INSERT INTO {table} (data, key) VALUES (%s, %s) ON CONFLICT (key) DO "
_WRITE = _INSERT + "UPDATE SET data = excluded.data, updated_at = now()"
_WRITE_IF_ABSENT = _INSERT + "NOTHING RETURNING key"
_WRITE_IF_UNCHANGED = """
UPDATE {table} SET data = %s, updated_at = now()
WHERE key = %s AND encode(sha256(decode(data->>'data', 'base64')), 'hex') = %s RETURNING key
"""
_DELETE = "DELETE FROM {table} WHERE key = %s"
_MAX_CONNECTIONS = 4


class _Result(NamedTuple):
    rows: list[tuple[Any, ...]]
    retried: bool = False


class PostgresStore(RemoteStore):
    client_errors = (psycopg.Error, ValueError)
    hint = (
        "Check the server, the database, and the password in the URL, PGPASSWORD or ~/.pgpass. "
        "A server without TLS needs ?sslmode=disable."
    )
    conditions = ("ON CONFLICT", "WHERE")
    impossible_tag = "0" * 64

    def __init__(self, url: str) -> None:
        parts = split_secrets(url)
        if parts is None:
            raise StackdeckError(
                "the postgres:// URL is malformed",
                hint="Write postgres://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE. "
                "In a password, write / as %2F, ? as %3F, # as %23 and & as %26.",
            )
        address, _, query = parts.public.partition("?")
        options = dict(parse_qsl(query))
        # Without the host, since a list of IPv6 addresses is more than `urlsplit` takes.
        server, _, database = address.removeprefix("postgres://").partition("/")
        super().__init__(parts.public, f"postgres://{server}", key_prefix(f"postgres:///{database}", options))
        options.pop("prefix", None)
        self._names = _identifiers(options.pop("table", "pulumi_state"))
        with self._request("open", ""):
            self._pool = _Pool.shared(connection_string(address, options | parts.secrets))

    def _read(self, name: str) -> Blob | None:
        for (text,) in self._query(_READ, name):
            if text is None:
                raise ValueError('its row has no field "data"')
            data = base64.b64decode(text)
            return Blob(data, _tag(data))
        return None

    def _write(self, name: str, data: bytes) -> None:
        self._change(_WRITE, _row(data), name)

    def _write_if(self, name: str, data: bytes, tag: str | None) -> ConditionalWrite:
        if tag is None:
            result = self._change(_WRITE_IF_ABSENT, _row(data), name)
        else:
            result = self._change(_WRITE_IF_UNCHANGED, _row(data), name, tag)
        return ConditionalWrite(_tag(data) if result.rows else None, result.retried)

    def _remove(self, name: str) -> None:
        self._query(_DELETE, name)

    def _list(self, prefix: str) -> Iterable[tuple[str, float]]:
        return self._query(_LIST, re.sub(r"[\\%_]", r"\\\g<0>", prefix) + "%")

    def _query(self, statement: str, *values: str) -> list[tuple[Any, ...]]:
        """Run a statement for which a missing table is an empty one."""
        try:
            return self._execute(statement, *values).rows
        except errors.UndefinedTable:
            return []

    def _change(self, statement: str, *values: str) -> _Result:
        """Run a statement that needs the table."""
        with suppress(errors.UndefinedTable):
            return self._execute(statement, *values)
        # IF NOT EXISTS doesn't cover a table that another transaction is creating.
        with suppress(errors.UniqueViolation, errors.DuplicateTable, errors.DuplicateObject):
            self._execute(_CREATE)
        return self._execute(statement, *values)

    def _execute(self, statement: str, *values: str) -> _Result:
        """Run a statement, and again if its connection turns out to be closed or it can't be serialized."""
        query = sql.SQL(statement).format(**self._names)

        def run(connection: psycopg.Connection) -> list[tuple[Any, ...]]:
            cursor = connection.execute(query, values or None)
            return cursor.fetchall() if cursor.description else []

        with self._pool.connection() as connection:
            try:
                return _Result(run(connection))
            except errors.SerializationFailure:
                return _Result(run(connection))
            except psycopg.Error:
                if not connection.closed:
                    raise
        with self._pool.connection(new=True) as connection:
            return _Result(run(connection), retried=True)

    def _reason(self, error: Exception) -> str:
        return re.sub(r"^connection (failed|is bad): ", "", first_line(error))


class _Pool:
    """The connections to one database, shared by all its stores so that many projects don't use up the server's.

    psycopg's own pool connects in the background, and reports a wrong password as a timeout.
    """

    _by_target: ClassVar["weakref.WeakValueDictionary[str, _Pool]"] = weakref.WeakValueDictionary()

    def __init__(self, target: str) -> None:
        self._target = target
        self._idle: list[psycopg.Connection] = []
        self._slots = threading.Semaphore(_MAX_CONNECTIONS)
        weakref.finalize(self, _close_all, self._idle)

    @classmethod
    def shared(cls, target: str) -> "_Pool":
        return cls._by_target.setdefault(target, cls(target))

    @contextmanager
    def connection(self, *, new: bool = False) -> Iterator[psycopg.Connection]:
        """`new` drops the idle connections first: what closed one, such as a restart, has closed them all."""
        with self._slots:
            if new:
                _close_all(self._idle)
            try:
                connection = self._idle.pop()
            except IndexError:
                connection = None
            # No prepared statements, which a pooler such as PgBouncer may not keep.
            connection = connection or psycopg.connect(self._target, autocommit=True, prepare_threshold=None)
            try:
                yield connection
            finally:
                if connection.info.transaction_status == psycopg.pq.TransactionStatus.IDLE:
                    self._idle.append(connection)
                else:
                    connection.close()


def _close_all(connections: list[psycopg.Connection]) -> None:
    with suppress(IndexError):
        while True:
            connections.pop().close()


def connection_string(address: str, options: dict[str, str]) -> str:
    """Translate a URL for libpq, whose defaults differ from those of Pulumi's driver.

    That driver sends an option that it doesn't know to the server as a setting, such as `search_path`. The server
    refuses an unknown one by name.
    """
    known = {each.keyword.decode() for each in psycopg.pq.Conninfo.get_defaults()}
    chosen = {name: str(value) for name, value in conninfo_to_dict(address).items()}
    chosen |= {name: value for name, value in options.items() if name in known}
    settings = [
        f"-c {name}=" + re.sub(r"[\\\s]", r"\\\g<0>", value)
        for name, value in options.items()
        if name not in known
    ]
    if settings:
        chosen["options"] = " ".join([chosen.get("options", os.environ.get("PGOPTIONS", "")), *settings])

    def default(name: str, value: object, *variables: str) -> None:
        if not any(map(os.environ.get, variables)):
            chosen.setdefault(name, str(value))

    # A service file has its own host and sslmode.
    if "service" not in chosen:
        default("sslmode", "require", "PGSSLMODE", "PGSERVICE")
        if "hostaddr" not in chosen:
            default("host", "localhost", "PGHOST", "PGHOSTADDR", "PGSERVICE")
    default("connect_timeout", CONNECT_SECONDS, "PGCONNECT_TIMEOUT")
    default("keepalives_idle", READ_SECONDS)
    default("tcp_user_timeout", 1000 * READ_SECONDS)
    default("fallback_application_name", "stackdeck")
    default("client_encoding", "UTF8")
    return make_conninfo("", **chosen)


def _identifiers(table: str) -> dict[str, sql.Identifier]:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_$]{0,62}", table):
        raise StackdeckError(
            f'the backend option "table" must be a plain name, not "{table}"',
            hint="Use letters, digits and underscores. Choose a schema with the option search_path.",
        )
    # Pulumi doesn't quote the name, so the server folds it to lower case.
    return {
        "table": sql.Identifier(table.lower()),
        "index": sql.Identifier(f"{table.lower()}_key_prefix_idx"),
    }


def _row(data: bytes) -> str:
    return f'{{"data":"{base64.b64encode(data).decode()}"}}'


def _tag(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
