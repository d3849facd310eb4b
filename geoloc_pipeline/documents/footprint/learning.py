"""Learning without labels: hide one of a document's clues, and make the rest of the text predict it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from geoloc_pipeline.documents.footprint import evidence, loops
from geoloc_pipeline.documents.footprint.cues import features
from geoloc_pipeline.documents.footprint.evidence import Atlas, Clues, Reading
from geoloc_pipeline.documents.footprint.loops import Floats
from geoloc_pipeline.documents.footprint.model import Model

CUE_PENALTY = np.array([3.0, 1.5])
"""How firmly reach and trust are held to their starting values."""
WORD_PENALTY = 1 / 15
WORD_GAIN = 1.25
"""The penalty shrinks the words' effect more than it should, and this gives some back."""
MIN_DOCUMENTS, MAX_WORDS = 3, 30_000
MODES = 32
"""How many smooth patterns over the regions a word's tilt is made of."""
PRIOR_BLUR_KM = 0.4
PRIOR_SHARE = 0.7
"""The corpus sets at most this share of the prior."""


def experience(documents: int) -> float:
    """From 0 to 1, how far a corpus can be relied on: by half at a hundred documents."""
    return documents / (documents + 100)


def _minimum(loss: Callable[[Floats], tuple[float, Floats]], shape: tuple[int, int], steps: int) -> Floats:
    def flat(values: Floats) -> tuple[float, Floats]:
        value, gradient = loss(values.reshape(shape))
        return value, gradient.ravel()

    found = minimize(
        flat, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options={"maxiter": steps, "maxcor": 4}
    )
    return np.asarray(found.x.reshape(shape))


def learn_cues(reading: Reading, clues: Clues, atlas: Atlas, model: Model) -> Model:
    """The cue weights under which each clue best agrees with the rest of its document.

    One round only: in later ones, landmarks that are always listed together come to vouch for each other.
    """
    hidden = np.arange(len(clues.row))
    rest = [
        loops.by_distance(belief, np.arange(len(belief)), clues.name[chunk], atlas.bins)
        for chunk, belief in evidence.beliefs(clues, atlas, model, clues.row, hidden)
    ]
    clue = reading.mentions["clue"].to_numpy()
    fits = (np.concatenate(rest) @ evidence.KERNELS.T / atlas.masses(model)[clues.name])[clue]
    # A document teaches only as far as its other clues pin it down.
    others = np.bincount(clues.row, clues.sureness)[clues.row] - clues.sureness
    weight = (np.clip(others, 0, 1) / np.bincount(clue))[clue]

    facts = features(reading.mentions)
    design = csr_array(
        (np.ones(facts.height), (facts["mention"].to_numpy(), facts["cue"].rank("dense").to_numpy() - 1))
    )
    start, scales = reading.mentions.select("reach", "trust").to_numpy(), np.log(evidence.SCALES_KM)

    def loss(effects: Floats) -> tuple[float, Floats]:
        shape, trust = evidence.mixture(start + design @ effects)
        fit = (shape * fits).sum(axis=1)
        likelihood = trust * fit + 1 - trust
        by_reach = ((shape * fits) @ scales - fit * (shape @ scales)) / evidence.SPREAD**2
        slopes = np.column_stack([by_reach, (1 - trust) * (fit - 1)]) * (weight * trust / likelihood)[:, None]
        penalty = CUE_PENALTY / experience(clues.row[-1] + 1) * effects
        return (penalty * effects).sum() / 2 - weight @ np.log(likelihood), penalty - design.T @ slopes

    reach, trust = _minimum(loss, (design.shape[1], 2), 40).T
    return replace(model, cues=pl.DataFrame({"cue": facts["cue"].unique().sort(), "reach": reach, "trust": trust}))


def learn_prior(clues: Clues, atlas: Atlas, model: Model) -> Model:
    """Move the prior towards where the corpus's documents appear to be."""
    rows, prior = np.arange(clues.row[-1] + 1), model.sites["prior"].to_numpy()
    seen = np.sum([belief.sum(axis=0) for _, belief in evidence.beliefs(clues, atlas, model, rows)], axis=0)
    xy = model.sites.select("x", "y").to_numpy()
    blurs = (np.exp(-cdist(part, xy, "sqeuclidean") / (2 * PRIOR_BLUR_KM**2)) for part in np.array_split(xy, 16))
    moved = prior * np.concatenate([(blur @ seen) / (blur @ prior) for blur in blurs])
    share = PRIOR_SHARE * experience(len(rows))
    return replace(model, sites=model.sites.with_columns(prior=share * moved / moved.sum() + (1 - share) * prior))


def learn_words(reading: Reading, clues: Clues, atlas: Atlas, model: Model) -> Model:
    """The tilt of each word, under which a document's words and lesser clues best predict its anchor.

    This is how a train line, a nickname, or a landmark that only the outskirts boast of comes to point somewhere.
    """
    anchors, count = clues.anchors(), int(clues.row[-1]) + 1
    rows, terms = clues.row[anchors], evidence.other_words(reading, anchors)
    vocabulary = terms.group_by("word").len().filter(pl.col("len") >= MIN_DOCUMENTS, pl.col("len") < count)
    vocabulary = (
        vocabulary.sort(-pl.col("len").cast(pl.Int64), "word")
        .head(MAX_WORDS)
        .select("word", idf=(count / pl.col("len")).log())
    )
    if vocabulary.is_empty() or not len(anchors):
        return model
    design = evidence.word_matrix(terms, vocabulary, count)[rows]

    region, xy = model.sites["region"].to_numpy(), model.sites.select("x", "y").to_numpy()
    members = csr_array((np.ones(len(region), np.float32), (np.arange(len(region)), region)))
    centres = (members.T @ xy) / np.bincount(region)[:, None]
    sizes, patterns = np.linalg.eigh(np.exp(-2 * cdist(centres, centres) / max(np.sqrt(xy.var(axis=0).sum()), 1e-3)))
    modes = (patterns * np.sqrt(np.maximum(sizes, 0))).T[-MODES:]
    whole, rest = (
        np.log(np.concatenate([belief @ members for _, belief in evidence.beliefs(clues, atlas, model, rows, hidden)]))
        for hidden in (None, anchors)
    )

    def loss(effects: Floats) -> tuple[float, Floats]:
        tilt = (design @ effects) @ modes
        surprise = (logsumexp(rest + tilt, axis=1) - logsumexp(whole + tilt, axis=1)).sum()
        slopes = (softmax(rest + tilt, axis=1) - softmax(whole + tilt, axis=1)) @ modes.T
        return surprise + WORD_PENALTY * (effects**2).sum() / 2, design.T @ slopes + WORD_PENALTY * effects

    tilt = WORD_GAIN * _minimum(loss, (vocabulary.height, len(modes)), 15) @ modes
    return replace(model, words=vocabulary.with_columns(tilt=tilt.astype(np.float32)))
