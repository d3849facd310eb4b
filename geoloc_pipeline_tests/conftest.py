import os
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from hypothesis import settings

from geoloc_pipeline.defs import launch
from geoloc_pipeline.lake.queries import connect
from geoloc_pipeline.lake.store import Lake
from geoloc_pipeline.project import load_project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


class RunFailedError(Exception):
    """Holds the messages that `geoloc run` would print."""


class ProjectFolder:
    """A real project in a temporary folder."""

    def __init__(self, root, toml, files=None):
        self.root = root
        self.write({"geoloc.toml": toml, **(files or {})})

    def write(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_bytes(content.encode() if isinstance(content, str) else content)

    @property
    def lake(self):
        return Lake(load_project(self.root).lake_path)

    def run(self, selection="*", **options):
        """Materialise through Dagster. Returns the names of the tables that were recomputed."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("GEOLOC_PROJECT", str(self.root))
            result = launch.run(load_project(), selection, **options)
        if not result.success:
            raise RunFailedError("\n".join(launch.failures(result)))
        made = [event.materialization for event in result.get_asset_materialization_events()]
        return {m.asset_key.path[-1] for m in made if "recomputed" in m.metadata and m.metadata["recomputed"].value}

    def sql(self, query) -> pl.DataFrame:
        with connect(self.lake) as connection:
            return connection.sql(query).pl()

    def table(self, name) -> pl.DataFrame:
        return self.sql(f"FROM {name}")

    def command(self, *arguments, program="geoloc", **options):
        """Run an installed command in the project's folder."""
        executable = Path(sys.executable).with_name(program)
        return subprocess.run([executable, *arguments], cwd=self.root, capture_output=True, text=True, **options)


@pytest.fixture(scope="session", autouse=True)
def _own_environment():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("DAGSTER_HOME", raising=False)
        patch.delenv("GEOLOC_PROJECT", raising=False)
        yield


@pytest.fixture(scope="session")
def make_project(tmp_path_factory):
    return lambda toml, files=None: ProjectFolder(tmp_path_factory.mktemp("project"), toml, files)


@pytest.fixture(scope="session")
def shared_data():
    if not os.environ.get("GEOLOC_DATA"):
        pytest.skip("GEOLOC_DATA does not name the folder of real datasets")
    return Path(os.environ["GEOLOC_DATA"]).resolve()
