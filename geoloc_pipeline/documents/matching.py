"""Mentions of places in texts: whole words, longest first, in time linear in the text."""

from itertools import chain

import numpy as np
import polars as pl
from ahocorasick_rs import BytesAhoCorasick, MatchKind

from geoloc_pipeline.documents.words import STOP, batches, nearby, words
from geoloc_pipeline.progress import track

WIDTH = 4
"""Bytes that stand for one word."""


class Matcher:
    """An Aho-Corasick automaton whose letters are words, so that no match can start or end inside one."""

    def __init__(self, names: pl.Series, *, overlapping: bool = False) -> None:
        self.names, self.overlapping = names.rename("name"), overlapping
        parts = names.str.split(" ")
        self.vocabulary = parts.explode().drop_nulls().unique().to_frame("word").with_row_index("code", 1)
        ends = parts.list.len().cum_sum().to_numpy() * WIDTH
        letters = self._letters(parts.explode().drop_nulls().to_frame("word")).tobytes()
        self.automaton = BytesAhoCorasick(
            [letters[start:end] for start, end in zip(chain([0], ends), ends, strict=False)],
            MatchKind.Standard if overlapping else MatchKind.LeftmostLongest,
        )

    def _letters(self, rows: pl.DataFrame) -> np.ndarray:
        """Seven bits of a word's number in each byte. Only a word's first byte has the eighth, so matches align."""
        found = rows.select("word").join(self.vocabulary, on="word", how="left", maintain_order="left")
        code = found["code"].fill_null(0).to_numpy()
        return np.asarray((code[:, None] >> np.array([21, 14, 7, 0], np.uint32)) & 127 | [128, 0, 0, 0], np.uint8)

    def find(self, tokens: pl.DataFrame) -> pl.DataFrame:
        """Matches in a table of `words`: row, name, its `first` and `last` word there, and the first's `capital`."""
        opens = np.flatnonzero(tokens["row"].is_first_distinct().to_numpy())
        letters = np.insert(self._letters(tokens), opens, 0, axis=0)  # No match runs from one text into the next.
        hits = self.automaton.find_matches_as_indexes(letters.tobytes(), overlapping=self.overlapping)
        name, start, end = np.array(hits, np.int64).reshape(-1, 3).T
        first = start // WIDTH - np.searchsorted(opens + np.arange(len(opens)), start // WIDTH)
        last = first + (end - start) // WIDTH - 1
        return pl.DataFrame(
            {
                "row": tokens["row"].gather(first),
                "name": self.names.gather(name),
                "first": first,
                "last": last,
                "capital": tokens["capital"].gather(first),
            }
        )


def find_mentions(documents: pl.DataFrame, place_names: pl.DataFrame) -> pl.DataFrame:
    """The PlaceMentions table, in the documents' order."""
    names = (
        place_names.group_by("name")
        .agg(pl.col("form").sort_by(pl.col("form") != "full").first(), pl.col("capitals").first(), candidates=pl.len())
        .sort("name")
    )
    matcher = Matcher(names["name"])
    return pl.concat(_mentions(batch, names, matcher) for batch in track(batches(documents), "Batches matched"))


def _mentions(documents: pl.DataFrame, names: pl.DataFrame, matcher: Matcher) -> pl.DataFrame:
    tokens = words(documents["text"])
    found = matcher.find(tokens).join(names, on="name", maintain_order="left")
    # A capital shows a name only where the words around it have none, and the sentence does not start there.
    opening = tokens.select(
        "start", "upper", before=nearby("word", -1).fill_null(STOP), calm=~nearby("capital", -1).fill_null(value=True)
    )
    closing = tokens.select(
        "end",
        ends_capital="capital",
        after=nearby("word", 1).fill_null(STOP),
        runs_on=(
            nearby("capital", 1) & nearby("word", 1).str.contains(r"^\p{L}") & (nearby("word", 1) != "and")
        ).fill_null(value=False),
        storey=pl.any_horizontal(nearby("word", n).is_in(["floor", "fl", "bedroom"]) for n in (1, 3)).fill_null(
            value=False
        ),
    )
    found = found.hstack(opening[found["first"]]).hstack(closing[found["last"]])
    crossing = pl.col("before").is_in(["and", "between", "n", "s", "e", "w"]) | (pl.col("after") == "and")
    as_name = (
        pl.when(pl.col("name").str.contains(r"^\d+th$"))
        .then(crossing & ~pl.col("storey"))
        .when(pl.col("form") == "bare")
        .then(
            pl.col("capital")
            & ~pl.col("runs_on")
            & (crossing | pl.col("before").is_in(["on", "at", "off", "of", "to", "from"]))
        )
        .when(pl.col("first") < pl.col("last"))
        .then(pl.col("capital") & pl.col("ends_capital"))
        .otherwise(pl.col("capital") & (pl.col("calm") | (pl.col("before") == "and")) & ~pl.col("runs_on"))
    )
    found = found.filter(as_name | ~pl.col("capitals"), pl.col("upper") | (pl.col("form") != "initials"))
    return (
        documents.select("document_id", "text")[found["row"]]
        .hstack(found.select("start", "end", "name", "candidates"))
        .with_columns(pl.col("text").str.slice("start", pl.col("end") - pl.col("start")))
    )
