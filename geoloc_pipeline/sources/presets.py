"""Presets: inputs and settings that a dataset can take by name."""

from typing import Any


def apply_preset(declared: dict[str, Any]) -> dict[str, Any]:
    """A dataset's table from geoloc.toml, laid over its preset's. `synthetic` is set for generated data."""
    return declared
