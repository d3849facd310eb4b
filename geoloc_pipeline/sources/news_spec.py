"""How geoloc.toml declares news."""

from geoloc_pipeline.sources.spec import Input


class NewsInput(Input):
    """News: files, or feeds to poll."""
