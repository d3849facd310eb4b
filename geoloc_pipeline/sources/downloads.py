"""Files that an input fetches once, with their checksums."""

import hashlib
import logging
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from pydantic import Field

from geoloc_pipeline.errors import InputError
from geoloc_pipeline.progress import log
from geoloc_pipeline.settings import Settings

TIMEOUT_S = 60


class Download(Settings):
    """A file on the web. It keeps the name that ends its address."""

    url: str = Field(pattern=r"^https?://[^/]+/(.*/)?[^/.?#][^/]*$")
    """Its address."""
    sha256: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")
    """Its SHA-256."""
    git_blob: str | None = Field(default=None, pattern="^[0-9a-f]{40}$")
    """Its id in a git repository, as `git hash-object` prints it."""

    def fetch(self, folder: Path) -> Path:
        """The file in the folder, downloaded unless it is there. A file with a wrong checksum is never kept."""
        name = PurePosixPath(urlsplit(self.url).path).name
        # The folder is named after the declaration, so that a new address or checksum fetches the file anew.
        target = folder / hashlib.sha256(self.model_dump_json().encode()).hexdigest()[:12] / name
        if target.is_file():
            return target
        import pooch

        def download(url: str, partial: str, _: object) -> None:
            pooch.HTTPDownloader(timeout=TIMEOUT_S, chunk_size=1 << 20)(url, partial, None)
            if self.git_blob and (found := git_blob_id(Path(partial))) != self.git_blob:
                raise ValueError(f"its git blob id is {found}, not {self.git_blob}")

        log.info("Downloading %s", self.url)
        pooch.get_logger().setLevel(logging.WARNING)
        try:
            pooch.retrieve(self.url, self.sha256, fname=name, path=target.parent, downloader=download)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Could not download {self.url}: {error}. If you have the file, give its path as the input."
            ) from None
        return target


def git_blob_id(path: Path) -> str:
    """The id that git gives a file's content."""
    header = f"blob {path.stat().st_size}\0".encode()
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(header)).hexdigest()
