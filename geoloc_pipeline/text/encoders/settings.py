"""The encoders that geoloc.toml can name, and their settings."""

from typing import Literal, Self

from pydantic import Field, model_validator

from geoloc_pipeline.settings import Settings
from geoloc_pipeline.text.encoders.transformer import MINILM

WordKind = Literal["word2vec", "glove", "fasttext", "doc2vec"]
EncoderName = Literal["transformer", WordKind]


class TransformerSettings(Settings):
    """A sentence transformer."""

    model: str = Field(MINILM, min_length=1)
    """A name on Hugging Face, or a folder: absolute, or starting with ./ or ~."""
    max_tokens: int = Field(256, ge=8)
    """Longer texts are cut."""


class WordSettings(Settings):
    """A gensim encoder: your pretrained file, or a model trained on the posts and articles."""

    file: str | None = Field(None, min_length=1)
    """Pretrained vectors: word2vec or GloVe text, word2vec .bin, or fastText .bin. Nothing is then trained."""
    dimensions: int = Field(100, ge=2, le=1024)
    """Length of a vector."""
    epochs: int = Field(10, ge=1)
    """Passes over the corpus."""
    window: int = Field(5, ge=1)
    """Words on each side that count as context."""
    min_count: int = Field(3, ge=1)
    """Rarer words get no vector of their own."""
    retrain_share: float = Field(0.25, ge=0, le=1)
    """Train again, and so encode every text again, once more than this share of the texts is new. 0 always does."""


class Doc2VecSettings(WordSettings):
    """Doc2Vec: your pretrained model, or one trained on the posts and articles."""

    trust_file: bool = False
    """Allow `file`. gensim saves Doc2Vec only as a pickle, which runs code when it is loaded."""

    @model_validator(mode="after")
    def _trusted(self) -> Self:
        if self.file and not self.trust_file:
            raise ValueError("a Doc2Vec file is a pickle, which can run code; set trust_file = true if you trust it")
        return self


class EncoderSettings(Settings):
    """A table for each encoder. `reactions.encoders` says which ones run."""

    transformer: TransformerSettings = TransformerSettings()
    """The sentence transformer."""
    word2vec: WordSettings = WordSettings()
    """The mean of skip-gram word vectors."""
    glove: WordSettings = WordSettings()
    """The mean of GloVe word vectors."""
    fasttext: WordSettings = WordSettings()
    """The mean of fastText vectors, which unknown words get from their character n-grams."""
    doc2vec: Doc2VecSettings = Doc2VecSettings()
    """A paragraph vector, inferred for each text."""
