"""The entry point that Dagster loads: the project in GEOLOC_PROJECT, or else in the current folder."""

from geoloc_pipeline.defs.build import build_definitions
from geoloc_pipeline.project import load_project

defs = build_definitions(load_project())
