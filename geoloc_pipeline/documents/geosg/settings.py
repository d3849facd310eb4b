"""GeoSG's settings."""

from typing import Literal

from pydantic import Field, field_validator

from geoloc_pipeline.settings import Settings


class GeosgSettings(Settings):
    """GeoSG. Its encoder is set under `documents`."""

    tasks: tuple[Literal["coordinates", "distances"], ...] = Field(("coordinates", "distances"), max_length=2)
    """The self-supervised tasks, in order. Leave one or both out, or swap them, for the paper's ablations."""
    backbone: Literal["gat", "gcn", "sage", "edge", "none"] = "gat"
    """The graph layer. `none` is the paper's "w/o graph": no training, and weights from the encoder's vectors alone."""
    k_km: float = Field(1.0, gt=0)
    """The paper's K: POIs this near to each other are linked."""
    neighbours: int = Field(8, ge=1)
    """The most POIs that a POI links to. They are drawn at random from those within K."""
    mask_mentions: bool = True
    """Also predict each document's first place from its others. Off, as in the paper, trains on the gazetteer alone."""
    heads: int = Field(4, ge=1)
    """Attention heads."""
    width: int = Field(16, ge=1)
    """Units in each head."""
    coordinate_epochs: int = Field(40, ge=1)
    """The most epochs of masked-coordinate training."""
    distance_epochs: int = Field(20, ge=1)
    """The most epochs of distance training."""
    pairs: int = Field(600_000, ge=1)
    """How many pairs of places distance training draws, over all its epochs."""
    learning_rate: float = Field(0.01, gt=0)
    """Adam's step size for coordinates. Distances take a tenth of it."""
    seed: int = 12345
    """Seeds the graph, the weights and the masks."""

    @field_validator("tasks")
    @classmethod
    def _each_once(cls, tasks: tuple[str, ...]) -> tuple[str, ...]:
        if len(set(tasks)) < len(tasks):
            raise ValueError("a task is listed twice")
        return tasks
