"""How geoloc.toml declares an input, and the files that the declaration stands for."""

from pathlib import Path
from typing import NamedTuple

from geoloc_pipeline.settings import Settings


class Folders(NamedTuple):
    """Where an input's files are."""

    project: Path
    """The folder of geoloc.toml, to which paths are relative."""
    fetched: Path
    """This dataset's folder in the lake for downloaded and generated files. It may not exist yet."""


class Input(Settings):
    """An input. A bare path, or a list of paths, stands for `{ path = … }`."""

    path: tuple[str, ...] = ()
    """Files, folders or globs."""
    mirror: bool = False
    """Drop the rows of a file that has gone. By default they stay, so that files can be archived."""
    max_rejected: float = 0.2
    """The run fails if a greater share of the rows is rejected."""

    def files(self, folders: Folders) -> list[Path]:
        """The files that exist now, sorted, after any download. May be empty: the lake may hold archived files."""
        raise NotImplementedError

    def reading(self) -> dict[str, object]:
        """The settings that change how a file is read. When they change, every file is read again."""
        return self.model_dump(mode="json", exclude={"path", "mirror", "max_rejected"})
