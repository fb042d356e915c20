"""Runs a real Postgres, and PgBouncer before it, on loopback, as root or not."""

import functools
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from harness.envoy import ROOT, wait_for
from harness.ports import free_port


@functools.cache
def _tool(name: str) -> Path:
    return Path(subprocess.check_output([sys.executable, ROOT / "scripts/tool.py", name], text=True).strip())


def programs() -> Path:
    return _tool("postgres").parent


def _as_owner() -> dict[str, Any]:
    """Both servers refuse to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Postgres:
    """A context manager. `standby_of` makes it a read replica. `within` holds its data, but not its log."""

    def __init__(
        self, standby_of: "Postgres | None" = None, within: Path | None = None, **settings: object
    ) -> None:
        self._standby_of, self._settings = standby_of, settings
        self.folder = Path(tempfile.mkdtemp(prefix="llmgw-postgres-"))
        self.data = (within or self.folder) / "data"
        self.port = free_port()
        self._address = ["-h", "127.0.0.1", "-p", str(self.port), "-U", "postgres"]

    def __enter__(self) -> Self:
        self.data.mkdir(mode=0o700)
        for path in (self.folder, self.data):
            self.own(path)
        if self._standby_of:
            command = ["pg_basebackup", *self._standby_of._address, "-R", "-c", "fast", "--no-sync"]
        else:
            command = ["initdb", "-U", "postgres", "-E", "UTF8", "--locale=C", "--no-sync", "--wal-segsize=1"]
            command += ["--auth=trust", "--waldir", str(self.folder / "wal")]
        program, *flags = command
        subprocess.run(
            [programs() / program, "-D", self.data, *flags],
            check=True,
            stdout=subprocess.DEVNULL,
            cwd="/",
            **_as_owner(),
        )
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.folder)

    def own(self, path: Path) -> None:
        if owner := _as_owner():
            os.chown(path, owner["user"], owner["group"])

    def start(self) -> None:
        # No fsync: the tests kill processes, not the machine.
        settings = {
            "port": self.port,
            "listen_addresses": "127.0.0.1",
            "unix_socket_directories": "",
            "fsync": "off",
        }
        flags = [f"--{name}={value}" for name, value in {**settings, **self._settings}.items()]
        with (self.folder / "log").open("ab") as log:
            command: list[str | Path] = [programs() / "postgres", "-D", self.data, *flags]
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd="/", **_as_owner())
        self.wait_until_ready()

    def wait_until_ready(self) -> None:
        def is_ready() -> bool:
            assert self.process.poll() is None, (self.folder / "log").read_text()
            return subprocess.run([programs() / "pg_isready", "-q", *self._address]).returncode == 0

        wait_for(is_ready, "Postgres to start")

    def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        self.process.send_signal(how)
        self.process.wait()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Its connections stay open, and nothing answers on them."""
        self.process.send_signal(signal.SIGSTOP)
        children = subprocess.check_output(["pgrep", "-P", str(self.process.pid)]).split()

        def tell_children(how: signal.Signals) -> None:
            for child in children:
                with suppress(ProcessLookupError):
                    os.kill(int(child), how)

        try:
            tell_children(signal.SIGSTOP)
            yield
        finally:
            tell_children(signal.SIGCONT)
            self.process.send_signal(signal.SIGCONT)

    @contextmanager
    def pooled(self, database: str, connections: int) -> Iterator[str]:
        """The database's URL through PgBouncer in transaction mode."""
        port, settings = free_port(), self.folder / "pgbouncer.ini"
        settings.write_text(
            f"[databases]\n{database} = host=127.0.0.1 port={self.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = any\npool_mode = transaction\ndefault_pool_size = {connections}\n"
            # Whatever a client leaves in a session is lost at once, and not only now and then.
            "server_reset_query_always = 1\nserver_round_robin = 1\n"
        )
        self.own(settings)
        with subprocess.Popen([_tool("pgbouncer"), settings], cwd="/", **_as_owner()) as pooler:

            def listens() -> bool:
                assert pooler.poll() is None, "PgBouncer has ended"
                with socket.socket() as probe:
                    return probe.connect_ex(("127.0.0.1", port)) == 0

            try:
                wait_for(listens, "PgBouncer to start")
                yield f"postgres://postgres@127.0.0.1:{port}/{database}"
            finally:
                pooler.kill()

    def url(self, database: str) -> str:
        return f"postgres://postgres@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        name = f"kb_{secrets.token_hex(4)}"
        sql(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)

    def new_schema(self) -> str:
        """Much cheaper than a database."""
        name, url = f"kb_{secrets.token_hex(4)}", self.url("postgres")
        sql(url, f"CREATE SCHEMA {name}")
        return f"{url}?options=-csearch_path%3D{name}"


def sql(url: str, statement: str) -> str:
    command: list[str | Path] = [programs() / "psql", url, "-XAt", "-c", statement]
    return subprocess.check_output(command, text=True).strip()


def dump(url: str) -> bytes:
    return subprocess.check_output([programs() / "pg_dump", "--clean", "--if-exists", url])


def restore(url: str, dumped: bytes) -> None:
    command: list[str | Path] = [programs() / "psql", url, "-Xq1", "-v", "ON_ERROR_STOP=1", "-f", "-"]
    subprocess.run(command, input=dumped, stdout=subprocess.DEVNULL, check=True)
