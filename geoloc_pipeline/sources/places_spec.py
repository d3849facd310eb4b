"""How geoloc.toml declares a gazetteer."""

from geoloc_pipeline.sources.spec import Input


class PlacesInput(Input):
    """A gazetteer: files, or an area to fetch from OpenStreetMap."""
