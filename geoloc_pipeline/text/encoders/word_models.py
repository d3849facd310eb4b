"""Word2Vec, GloVe, fastText and Doc2Vec as encoders, through gensim."""

import inspect
import sys
import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse

from geoloc_pipeline.progress import track
from geoloc_pipeline.sources.models import file_digest, project_path, read_word_model
from geoloc_pipeline.text.encoders.settings import WordKind, WordSettings
from geoloc_pipeline.text.encoders.store import digest, unit
from geoloc_pipeline.text.encoders.training import restore
from geoloc_pipeline.text.encoders.words import content_words, word_lists
from geoloc_pipeline.text.tokens import words as split_words

INFERENCE_EPOCHS = 30


@dataclass(frozen=True)
class WordEncoder:
    """The mean of a text's word vectors, or its inferred paragraph vector. Stop words are left out."""

    kind: WordKind
    settings: WordSettings
    trained: pl.DataFrame | None = None
    """What `training.train` gave, where the settings name no file."""

    def fingerprint(self) -> str:
        """Identifies the weights, and the code that turns a text into words and those into a vector."""
        code = [inspect.getsource(sys.modules[part.__module__]) for part in (WordEncoder, content_words, split_words)]
        if self.trained is None:
            return digest(self.kind, *code, file_digest(project_path(str(self.settings.file))))
        return digest(self.kind, *code, *self.trained.sort("name")["data"])

    def encode(self, texts: pl.Series) -> NDArray[np.float32]:
        """A row per text, in order; zeros for a text with no known word."""
        if self._model is None:
            return np.zeros((len(texts), self.settings.dimensions), np.float32)
        return (_paragraph_vectors if self.kind == "doc2vec" else _word_sums)(self._model, texts)

    @cached_property
    def _model(self) -> Any:
        if self.trained is None:
            return read_word_model(project_path(str(self.settings.file)), self.kind)
        return restore(self.trained, self.kind, self.settings)


def _word_sums(model: Any, texts: pl.Series) -> NDArray[np.float32]:
    """Each text's sum of word vectors, which points the same way as their mean."""
    tokens = content_words(texts)
    words = tokens["term"].unique().sort()
    vectors = np.zeros((len(words), model.vector_size), np.float32)
    for row, word in enumerate(words):
        # Cased files, such as Google's, have "Chicago" and "NFL" only. fastText holds every word.
        if form := next((form for form in (word, word.title(), word.upper()) if form in model), None):
            vectors[row] = model[form]
    entries = (tokens["row"].to_numpy(), words.search_sorted(tokens["term"]).to_numpy())
    counts = sparse.csr_array((np.ones(len(tokens), np.float32), entries), shape=(len(texts), len(words)))
    return np.asarray(counts @ vectors)


def _paragraph_vectors(model: Any, texts: pl.Series) -> NDArray[np.float32]:
    """gensim's inference, but from zero and seeded by the text: `infer_vector` differs from process to process."""
    from gensim.models import doc2vec_inner

    if model.dm:
        step = doc2vec_inner.train_document_dm_concat if model.dm_concat else doc2vec_inner.train_document_dm
    else:
        step = doc2vec_inner.train_document_dbow
    vectors = np.zeros((len(texts), model.dv.vector_size), np.float32)
    frozen = {"learn_words": False, "learn_hidden": False, "doctags_lockf": np.ones(1, np.float32)}
    # gensim frees the scratch rows that it makes itself before it uses them.
    frozen |= {name: np.zeros(model.layer1_size, np.float32) for name in ("work", "neu1")[: 2 if model.dm else 1]}
    rates = np.linspace(model.alpha, model.min_alpha, INFERENCE_EPOCHS)
    for row, words in enumerate(track(word_lists(texts).to_list(), "Inferring paragraph vectors")):
        model.random.seed(zlib.crc32(" ".join(words).encode()))
        for rate in rates:
            step(model, words, [0], rate, doctag_vectors=vectors[row : row + 1], **frozen)
    # Paragraph vectors share one direction, which says nothing about a text.
    common = unit(model.dv.vectors.mean(axis=0, keepdims=True))
    return np.asarray(vectors - vectors @ common.T * common)
