"""Dagster's SQLite event log, made quick. dagster.yaml names it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import sqlalchemy
from dagster._core.storage.event_log.sqlite.sqlite_event_log import INDEX_SHARD_NAME, SqliteEventLogStorage
from sqlalchemy.pool import NullPool, StaticPool

BUSY_TIMEOUT_S = 60


class EventLog(SqliteEventLogStorage):
    """The same files. The original builds an engine and syncs the disk for each event, which is most of a small run."""

    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        self._engine = lru_cache(maxsize=16)(self._new_engine)
        super().__init__(base_dir, inst_data)

    @classmethod
    def from_config_value(cls, inst_data: Any, config_value: Any) -> "EventLog":
        """As Dagster builds it from dagster.yaml."""
        return cls(inst_data=inst_data, **config_value)

    def _new_engine(self, shard: str) -> sqlalchemy.Engine:
        # A run's own file is closed after each event, since the UI follows a run by watching that file change.
        pool, syncing = (StaticPool, "NORMAL") if shard == INDEX_SHARD_NAME else (NullPool, "OFF")
        options = {"timeout": BUSY_TIMEOUT_S, "check_same_thread": False}
        engine = sqlalchemy.create_engine(self.conn_string_for_shard(shard), poolclass=pool, connect_args=options)
        sqlalchemy.event.listen(engine, "connect", lambda opened, _: opened.execute(f"PRAGMA synchronous = {syncing}"))
        return engine

    @contextmanager
    def _connect(self, shard: str) -> Iterator[sqlalchemy.Connection]:
        if shard not in self._initialized_dbs:
            with super()._connect(shard):  # Creates the tables.
                pass
        with self._db_lock, self._engine(shard).begin() as connection:
            yield connection
