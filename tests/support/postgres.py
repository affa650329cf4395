"""A real PostgreSQL server of the test's own, on a free port of loopback."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest


def need(found, package):
    """Skips where the system's package is missing, unless REQUIRE_SERVERS is set."""
    if not found:
        (pytest.fail if os.environ.get("REQUIRE_SERVERS") else pytest.skip)(f"needs the package {package}")
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Postgres:
    def __init__(self, *settings):
        found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
        self._programs = Path(need(found, "postgresql")).resolve().parent
        self._settings, self.port = settings, free_port()

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="scrimp-postgres-"))
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run(
            "initdb", "--username=scrimp", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"
        )
        own = [f"port={self.port}", "listen_addresses='127.0.0.1'", "unix_socket_directories=''"]
        (self._folder / "data/postgresql.auto.conf").write_text("\n".join([*own, *self._settings, ""]))
        self.start()
        return self

    def __exit__(self, *_):
        if self.is_up:
            self.stop("immediate")
        shutil.rmtree(self._folder)

    @property
    def is_up(self):
        return (self._folder / "data/postmaster.pid").exists()

    @property
    def pid(self):
        return int((self._folder / "data/postmaster.pid").read_text().split()[0])

    def start(self):
        self._run("pg_ctl", "start", "--wait", f"--log={self._folder / 'log'}")

    def stop(self, mode="fast"):
        """`immediate` is a crash."""
        self._run("pg_ctl", "stop", "--wait", f"--mode={mode}")

    def new_database(self):
        name = f"test_{secrets.token_hex(4)}"
        query(self.url_of("postgres"), f"CREATE DATABASE {name}")
        return self.url_of(name)

    def url_of(self, database):
        return f"postgresql://scrimp@127.0.0.1:{self.port}/{database}"

    def _run(self, program, *arguments):
        command = [self._programs / program, f"--pgdata={self._folder / 'data'}", *arguments]
        done = subprocess.run(
            command, user=self._user, cwd=self._folder, capture_output=True, text=True, check=False
        )
        assert done.returncode == 0, done.stdout + done.stderr


def query(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture(scope="session")
def postgres_server():
    with Postgres("fsync=off") as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """A test may stop it."""
    yield postgres_server
    if not postgres_server.is_up:
        postgres_server.start()
