"""The sample's language: a few English words, and as many invented ones as Zipf's law calls for."""

from itertools import product

import numpy as np
import polars as pl
from numpy.typing import NDArray

Integers = NDArray[np.int64]

ENGLISH = """
the i to a and you is my it in of for that on me so this at just with be have not but we was up all like are out
get good day now what love time go today lol know one new going back night work really people home great think tonight
see morning game friends school weekend coffee weather watching music dinner happy tired waiting traffic rain movie
lunch party playing running reading downtown tomorrow finally beautiful 😂 ❤️ 🔥 #tbt #fail :) !! ..."""
SYLLABLES = pl.Series(["".join(pair) for pair in product("bdfghjklmnprtvwz", "aiou")])


def zipf_ranks(size: int, head: float, tail: float, rng: np.random.Generator) -> Integers:
    """Ranks from 0, with no upper end, whose chance falls as (head + rank) ** -(1 + tail): Zipf and Mandelbrot's law.

    The number of distinct ones grows as size ** (1 / (1 + tail)), which is Heaps' law.
    """
    return np.minimum(head * rng.pareto(tail, size), 2.0**40).astype(np.int64)


def spelled(numbers: Integers) -> pl.Series:
    """A distinct word of two or more syllables for each number. Smaller numbers get shorter words."""
    base = len(SYLLABLES)
    rest = numbers + base
    parts: list[pl.Expr] = []
    while not parts or rest.any():
        parts.append(pl.when(pl.Series(rest > 0)).then(SYLLABLES.gather(rest % base)))
        rest = rest // base
    return pl.select(word=pl.concat_str(parts, ignore_nulls=True)).to_series()


def common_words(count: int) -> pl.Series:
    """The words of the first ranks."""
    english = pl.Series("word", ENGLISH.split())
    return pl.concat([english, spelled(np.arange(len(english), count))])


def sentences(words: pl.Series, tokens: Integers, lengths: Integers) -> pl.Series:
    """Texts of the given numbers of tokens, each token being a row of `words`."""
    import pyarrow as pa

    # Words that end in a space, laid end to end, are the texts already: only the offsets between them change.
    spaced = (words + " ").to_arrow(compat_level=pl.CompatLevel.oldest()).take(pa.array(tokens))
    _, offsets, characters = spaced.buffers()
    cuts = np.frombuffer(offsets, dtype=np.int64)[np.concatenate([[0], np.cumsum(lengths)])]
    return pl.Series(
        "text", pa.LargeStringArray.from_buffers(len(lengths), pa.py_buffer(cuts), characters)
    ).str.strip_suffix(" ")
