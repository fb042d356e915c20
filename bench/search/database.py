"""A Postgres that is tuned for the benchmark, and whose data outlasts a run."""

from pathlib import Path
from typing import Self

from harness.postgres import Postgres, sql

SETTINGS = {
    "shared_buffers": "4GB",
    "synchronous_commit": "off",
    "effective_cache_size": "16GB",
    "work_mem": "64MB",
    "max_wal_size": "8GB",
    "random_page_cost": 1.1,
    "jit": "off",
    "client_min_messages": "warning",
    "max_parallel_workers_per_gather": 0,
    "wal_level": "minimal",
    "max_wal_senders": 0,
    "full_page_writes": "off",
}


class KeptPostgres(Postgres):
    def __init__(self, folder: Path) -> None:
        super().__init__(None, None, **SETTINGS)
        self.folder.rmdir()
        self.folder, self.data = folder, folder / "data"

    def __enter__(self) -> Self:
        if self.data.exists():
            self.start()
            return self
        self.folder.mkdir()
        return super().__enter__()

    def __exit__(self, *_: object) -> None:
        self.stop()

    def database(self, name: str, is_new: bool) -> str:
        if is_new:
            sql(self.url("postgres"), f"DROP DATABASE IF EXISTS {name}")
            sql(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)
