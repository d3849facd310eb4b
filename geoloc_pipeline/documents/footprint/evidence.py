"""From mentions to a belief over the sites.

A clue is all of one document's mentions of one name. It says: with probability `trust`, the document lies at about
`reach` from the name's shapes. That is a mixture over SCALES_KM, and clues combine by Bayes' rule.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy.sparse import csr_array
from scipy.special import expit, softmax

from geoloc_pipeline.documents.footprint import loops
from geoloc_pipeline.documents.footprint.cues import features, read_cues, starting_strengths
from geoloc_pipeline.documents.footprint.loops import Floats, Indices, Singles
from geoloc_pipeline.documents.footprint.model import Model
from geoloc_pipeline.documents.footprint.sites import extents, outline
from geoloc_pipeline.documents.words import words
from geoloc_pipeline.lake.schemas.documents import FORMS, KINDS

SCALES_KM = np.array([0.04, 0.1, 0.25, 0.6, 1.5, 4.0])
_DECAY = np.exp(-loops.BIN_KM / SCALES_KM[:, None])
KERNELS = (_DECAY * np.where(SCALES_KM[:, None] > 1, (1 - _DECAY) ** 2 + 0.02, 1)).astype(np.float32)
"""Scales x distances. The widest are rings: who writes "twenty minutes from X" is not at X."""
SPREAD = 0.6
"""The standard deviation of a mention's log scale about its reach."""
CROWD_POWER = 0.3
"""Names in one sentence are often a stock list, so each counts as their number to the minus this."""
ANCHOR_KM = 0.25
"""An anchor is a document's surest clue, if it more likely than not works at this scale or less."""
CHUNK_ROWS = 256


@dataclass(frozen=True)
class Atlas:
    """The names that some documents mention, measured against the sites."""

    names: pl.DataFrame
    """name, its `number`, kind, form and category."""
    outlines: loops.Outlines
    bins: loops.Bins

    @classmethod
    def of(cls, mentions: pl.DataFrame, place_names: pl.DataFrame, places: pl.DataFrame, model: Model) -> Self:
        """The atlas for some mentions, of which there is at least one."""
        claims = place_names.join(mentions, on="name", how="semi").join(places.drop("name"), on="place_id")
        claims = claims.sort(
            "name", pl.col("kind").cast(pl.Enum(KINDS)), pl.col("form").cast(pl.Enum(FORMS)), "place_id"
        )
        claims = claims.with_columns(number=pl.col("name").rle_id().cast(pl.Int64))
        outlines = outline(extents(claims, model.plane), claims["number"].to_numpy())
        names = claims.filter(pl.col("name").is_first_distinct()).select("name", "number", "kind", "form", "category")
        return cls(names, outlines, loops.distances(outlines, *site_rows(model)))

    def masses(self, model: Model) -> Singles:
        """Names x scales: the prior's mean of each kernel, so that a wide shape is weak evidence for any one site."""
        prior, names = model.sites["prior"].to_numpy().astype(np.float32), np.arange(len(self.bins))
        return np.asarray(loops.by_distance(prior[None], 0 * names, names, self.bins) @ KERNELS.T + np.float32(1e-9))


def site_rows(model: Model) -> Floats:
    """The sites' x, y and size, as three rows."""
    return np.array(model.sites.select("x", "y", "size_km").to_numpy().T, order="C")


class Reading(NamedTuple):
    """Documents that each have a mention, as rows from 0."""

    tokens: pl.DataFrame
    mentions: pl.DataFrame
    """With their cues, starting strengths and the number of their `clue`."""


def read(documents: pl.DataFrame, mentions: pl.DataFrame, atlas: Atlas, model: Model) -> Reading:
    """The words of some documents, and the cues of their mentions."""
    tokens = words(documents["text"])
    rows = documents.select("document_id").with_row_index("row")
    mentions = (
        mentions.join(rows, on="document_id").join(atlas.names, on="name").join(model.shares, on="name", how="left")
    )
    mentions = read_cues(tokens, mentions.with_columns(pl.col("share").fill_null(0)).sort("row", "start"))
    clue = pl.struct("row", "number").rank("dense").cast(pl.Int64) - 1
    return Reading(tokens.select("row", "word"), starting_strengths(mentions).with_columns(clue=clue))


def mixture(strengths: Floats) -> tuple[Floats, Floats]:
    """From rows of reach and trust: each scale's weight, and the probability that the mention tells anything."""
    shape = softmax(-((np.log(SCALES_KM) - strengths[:, :1]) ** 2) / (2 * SPREAD**2), axis=1)
    return shape, np.clip(expit(strengths[:, 1]), 1e-6, 0.999)


class Clues(NamedTuple):
    """Sorted by row."""

    row: Indices
    name: Indices
    sureness: Floats
    """The probability that it works at ANCHOR_KM or less."""
    curves: Singles
    """Clues x distances: the log-likelihood ratio of a site."""

    def starts(self, rows: Indices) -> Indices:
        """Where the clues of each row start."""
        return np.searchsorted(self.row, rows)

    def anchors(self) -> Indices:
        """The clues that are anchors."""
        best = np.lexsort((-self.sureness, self.row))[self.starts(np.arange(self.row[-1] + 1))]
        return np.asarray(best[self.sureness[best] > 0.5])


def weigh(mentions: pl.DataFrame, masses: Singles, model: Model) -> Clues:
    """The clues of a reading. Of several mentions of a name, the nearest and most trusted counts most."""
    learned = features(mentions).join(model.cues, on="cue", maintain_order="left")
    strengths = mentions.select("reach", "trust").to_numpy(writable=True)
    np.add.at(strengths, learned["mention"].to_numpy(), learned.select("reach", "trust").to_numpy())
    shape, trust = mixture(strengths)
    clue, say = mentions["clue"].to_numpy(), np.exp(-strengths[:, 0]) * trust
    average = csr_array((say / np.bincount(clue, say)[clue], (clue, np.arange(len(clue)))))
    weights = average @ (shape * trust[:, None])
    row, name = mentions.unique("clue").sort("clue").select("row", "number").to_numpy().astype(np.int64).T.copy()
    ratios = (weights / masses[name]).astype(np.float32) @ KERNELS + (1 - weights.sum(axis=1, keepdims=True)).astype(
        np.float32
    )
    power = (average @ mentions["crowd"].to_numpy()) ** -CROWD_POWER
    sureness = weights[:, SCALES_KM <= ANCHOR_KM].sum(axis=1)
    return Clues(row, name, sureness, np.log(ratios) * power[:, None].astype(np.float32))


def beliefs(
    clues: Clues, atlas: Atlas, model: Model, rows: Indices, hidden: Indices | None = None, tilts: Singles | None = None
) -> Iterator[tuple[slice, Singles]]:
    """Chunks of the posterior over sites for some rows: each without one `hidden` clue, or tilted by its words."""
    prior, region = np.log(model.sites["prior"].to_numpy()).astype(np.float32), model.sites["region"].to_numpy()
    for first in range(0, len(rows), CHUNK_ROWS):
        chunk = slice(first, first + CHUNK_ROWS)
        starts = clues.starts(rows[chunk])
        counts = clues.starts(rows[chunk] + 1) - starts
        target = np.repeat(np.arange(len(starts)), counts)
        used = starts[target] + np.arange(len(target)) - (np.cumsum(counts) - counts)[target]
        if hidden is not None:
            target, used = (part[used != hidden[chunk][target]] for part in (target, used))
        scores = np.tile(prior, (len(starts), 1)) if tilts is None else tilts[chunk].take(region, axis=1) + prior
        loops.add_evidence(scores, target, clues.name[used], clues.curves[used], atlas.bins)
        # The floor keeps clear of subnormal numbers, which are slow.
        scores = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -40))
        yield chunk, scores / scores.sum(axis=1, keepdims=True)


def other_words(reading: Reading, anchors: Indices) -> pl.DataFrame:
    """Each document's distinct words (row, word), outside the mentions of its anchor."""
    spans = reading.mentions.filter(pl.col("clue").is_in(pl.Series(anchors).implode()))
    shown = np.ones(reading.tokens.height, np.bool_)
    shown[spans.select(pl.int_ranges("first", pl.col("last") + 1).explode().drop_nulls()).to_series().to_numpy()] = (
        False
    )
    return reading.tokens.filter(shown).unique(maintain_order=True)


def word_matrix(terms: pl.DataFrame, vocabulary: pl.DataFrame, rows: int) -> csr_array:
    """Documents x vocabulary: IDF, in rows of length one."""
    known = terms.join(vocabulary.select("word", "idf").with_row_index("column"), on="word", maintain_order="left")
    row, idf = known["row"].to_numpy(), known["idf"].to_numpy()
    values = (idf / np.sqrt(np.bincount(row, idf**2))[row]).astype(np.float32)
    return csr_array((values, (row, known["column"].to_numpy())), shape=(rows, vocabulary.height))
