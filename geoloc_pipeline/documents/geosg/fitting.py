"""GeoSG's two self-supervised tasks (sections 3.3 and 3.4), and its inference (3.5)."""

from collections.abc import Iterator

import numpy as np
import polars as pl
import torch
from torch import Tensor

from geoloc_pipeline.documents.geosg.network import Network, Queries, place_graph
from geoloc_pipeline.documents.geosg.settings import GeosgSettings
from geoloc_pipeline.documents.links import link_rows
from geoloc_pipeline.documents.plane import Floats, Plane
from geoloc_pipeline.documents.words import sample
from geoloc_pipeline.lake.schemas.documents import KINDS
from geoloc_pipeline.nn.training import Schedule, train
from geoloc_pipeline.progress import track
from geoloc_pipeline.text.encoders.store import lookup

MASKED_PLACES = 1500
"""How many places are masked in an epoch, and the most that are held out."""
DOCUMENTS_AT_ONCE = 10_000
CHECK_EVERY = 2


class Geosg:
    """The graph, the corpus and the network."""

    def __init__(
        self,
        places: pl.DataFrame,
        edges: pl.DataFrame,
        place_vectors: pl.DataFrame,
        texts: pl.DataFrame,
        links: pl.DataFrame,
        document_vectors: pl.DataFrame,
        settings: GeosgSettings,
    ) -> None:
        self.settings, self.texts, self.links, self.document_vectors = settings, texts, links, document_vectors
        self.xy = torch.from_numpy(Plane.around(places).points(places)).float()
        kinds = places.select((pl.col("kind") == kind).alias(kind) for kind in KINDS).to_numpy()
        self.features = _features(lookup(places["name"], place_vectors), kinds)
        self.graph = place_graph(_tensor(edges["place_id"]), _tensor(edges["neighbour_id"]), places.height)
        self.network = Network(self.features.shape[1], settings.backbone, settings.heads, settings.width)

        neighbour, place = self.graph.edges()
        self.around = Queries(self.features, place[place != neighbour], neighbour[place != neighbour])
        self.held_places, self.fitted_places = _held_out(self.around.query.unique())
        several = links.filter(pl.col("document_id").is_duplicated() & settings.mask_mentions)
        some = sample(link_rows(several)[0].to_frame(), DOCUMENTS_AT_ONCE)
        self.corpus = self._documents(several.join(some, on="document_id", how="semi", maintain_order="left"))
        self.held_links, self.fitted_links = _held_out(torch.arange(len(self.corpus.query)))
        self.district = torch.from_numpy(kinds[:, 0].copy())

    def _documents(self, links: pl.DataFrame) -> Queries:
        ids, row = link_rows(links)
        texts = ids.to_frame().join(self.texts, on="document_id", maintain_order="left")["text"]
        vectors = lookup(texts, self.document_vectors).reshape(len(ids), self.features.shape[1] - len(KINDS))
        return Queries(
            _features(vectors, np.zeros((len(ids), len(KINDS)))), torch.from_numpy(row), _tensor(links["place_id"])
        )

    def _masked_km(self, places: Tensor, links: Tensor) -> Tensor:
        """The mean error (eq. 6, 7) of some masked places from their neighbours, and of masked mentions from the rest."""
        encoded = self.network.encode(self.graph, self.features)
        errors = []
        if len(places):
            errors.append(self._error(encoded, _of(self.around, places)[0], self.xy[places]).mean())
        if len(links):
            queries, edge = _of(self.corpus, self.corpus.query[links])
            shown = edge != links[queries.query]
            queries = Queries(queries.features, queries.query[shown], queries.place[shown])
            errors.append(self._error(encoded, queries, self.xy[self.corpus.place[links]]).mean())
        return torch.stack(errors).mean()

    def _error(self, encoded: Tensor, queries: Queries, truth: Tensor) -> Tensor:
        pulls = self.network.weights(encoded, queries)[:, None] * self.xy[queries.place]
        return torch.pairwise_distance(torch.zeros_like(truth).index_add(0, queries.query, pulls), truth)

    def _coordinate_losses(self) -> Iterator[Tensor]:
        yield self._masked_km(
            *(some[torch.randperm(len(some))[:MASKED_PLACES]] for some in (self.fitted_places, self.fitted_links))
        )

    def _distance_losses(self) -> Iterator[Tensor]:
        """Eq. 8 to 10: dissimilarity and distance, each mapped to 1..10."""
        encoded = torch.nn.functional.normalize(self.network.encode(self.graph, self.features))
        a, b = torch.randint(len(encoded), (2, -(-self.settings.pairs // self.settings.distance_epochs)))
        km = (self.xy[a] - self.xy[b]).norm(dim=1)
        unlike = (1 - (encoded[a] * encoded[b]).sum(dim=1)) / 2
        yield torch.nn.functional.mse_loss(1 + 9 * unlike, 1 + 9 * km / km.max().clamp(min=1e-6))

    def fit(self) -> list[tuple[str, int, float, float | None, bool]]:
        """Train task by task, keeping the epoch with the least error on held-out masked places. Returns the curve."""
        settings, curve = self.settings, []
        tasks = {
            "coordinates": (self._coordinate_losses, settings.coordinate_epochs),
            "distances": (self._distance_losses, settings.distance_epochs),
        }
        for turn, task in enumerate(settings.tasks if len(self.held_places) + len(self.held_links) else ()):
            losses, epochs = tasks[task]
            history = train(
                self.network,
                losses,
                lambda: -float(self._masked_km(self.held_places, self.held_links)),
                Schedule(epochs, settings.learning_rate / 10**turn, check_every=CHECK_EVERY),
                progress=lambda numbers: track(numbers, "GeoSG epochs"),
            )
            curve += [(task, e.epoch, e.loss, e.dev_score and -e.dev_score, e.chosen) for e in history]
        return curve

    @torch.no_grad()
    def weights(self) -> Floats:
        """The attention that each document pays to each of its links."""
        encoded = self.network.eval().encode(self.graph, self.features)
        parts = self.links.with_columns(part=pl.col("document_id").rle_id() // DOCUMENTS_AT_ONCE).partition_by("part")
        return np.concatenate(
            [self.network.weights(encoded, self._documents(part)).numpy() for part in parts], dtype=np.float64
        )


def _tensor(ids: pl.Series) -> Tensor:
    return torch.from_numpy(ids.to_numpy().astype(np.int64))


def _features(vectors: np.ndarray, kinds: np.ndarray) -> Tensor:
    return torch.from_numpy(np.column_stack([vectors, kinds]).astype(np.float32))


def _held_out(items: Tensor) -> tuple[Tensor, ...]:
    """A fifth of the items at random, and the others."""
    return items[torch.randperm(len(items))].tensor_split([min(len(items) // 5, MASKED_PLACES)])


def _of(queries: Queries, chosen: Tensor) -> tuple[Queries, Tensor]:
    """Some of the queries, perhaps repeated, and the number that each of their edges had."""
    order, counts = queries.query.argsort(stable=True), queries.query.bincount()
    query = torch.repeat_interleave(counts[chosen])
    offset = torch.arange(len(query)) - (counts[chosen].cumsum(0) - counts[chosen])[query]
    edge = order[(counts.cumsum(0) - counts)[chosen][query] + offset]
    return Queries(queries.features[chosen], query, queries.place[edge]), edge
