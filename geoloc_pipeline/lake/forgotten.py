"""The accounts that were forgotten, as keyed hashes, and taking them out of any rows."""

import hmac
import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from geoloc_pipeline.lake import records
from geoloc_pipeline.lake.store import Lake

ACCOUNT_COLUMNS = ("user_id", "other_id", "friend_id", "handle", "target", "target_handle")
"""A row is about the accounts that these columns name."""
NAMING_COLUMN = re.compile(r"user|author|account|handle|screen_?name", re.IGNORECASE)
GAP = "[…]"
# A name in text is a word, or a longer form such as alice.bsky.social, alice@example.org or did:plc:abc.
FORMS = (r"[@/]?[0-9_\p{Latin}]+", r"[@/]?[a-z0-9_]+(?:[.:@-][a-z0-9_]+)+")
UNMISTAKABLE = r"[0-9_.:]"
"""With six characters or more, a name like this is no everyday word or number, so it is erased even without an @."""


@dataclass(frozen=True)
class Forgotten:
    """Names, which are ids or handles in lower case, that the lake can recognise but not list."""

    key: str
    hashes: frozenset[str] = frozenset()

    @classmethod
    def of(cls, lake: Lake) -> "Forgotten":
        """Whom a lake has forgotten."""
        path = lake.path / "forgotten.json"
        if not path.exists():
            return cls(secrets.token_hex(32))
        saved = records.load(path)
        return cls(saved["key"], frozenset(saved["hashes"]))

    def save(self, lake: Lake) -> None:
        """Keep these names out of the lake from now on."""
        records.save(lake.path / "forgotten.json", {"key": self.key, "hashes": sorted(self.hashes)})

    def including(self, names: Iterable[str]) -> "Forgotten":
        """With further names."""
        return Forgotten(self.key, self.hashes | set(map(self._hash, names)))

    def _hash(self, name: str) -> str:
        return hmac.digest(self.key.encode(), name.encode(), "sha256").hex()[:32]

    def _among(self, candidates: pl.LazyFrame) -> list[str]:
        distinct = candidates.drop_nulls().unique().collect(engine="streaming").to_series()
        return sorted((name for name in distinct if self._hash(name) in self.hashes), key=len, reverse=True)

    def found(self, rows: pl.LazyFrame) -> list[str]:
        """The forgotten names that stand anywhere in some rows, the longest first."""
        if not self.hashes:
            return []
        candidates = [pl.LazyFrame(schema={"name": pl.String})]
        for column in rows.select(pl.selectors.string()).collect_schema():
            values = rows.select(name=pl.selectors.by_name(column).str.to_lowercase())
            name = pl.col("name")
            if column in ACCOUNT_COLUMNS or NAMING_COLUMN.search(column):
                candidates.append(values.select(name.str.strip_prefix("@")))
            for form in FORMS if column not in ACCOUNT_COLUMNS else ():
                words = values.select(name.str.extract_all(form)).explode("name")
                marked = words.filter(name.str.contains("^[@/]") | _unmistakable(name))
                candidates.append(marked.select(name.str.strip_chars_start("@/")))
        return self._among(pl.concat(candidates))

    def scrubbed(self, rows: pl.LazyFrame) -> pl.LazyFrame:
        """The rows that are not about a forgotten account, with its names erased from their text."""
        if not (names := self.found(rows)):
            return rows
        for column in rows.select(pl.selectors.string()).collect_schema():
            value = pl.selectors.by_name(column).as_expr()
            is_name = value.str.to_lowercase().str.strip_prefix("@").is_in(names).fill_null(False)
            if column in ACCOUNT_COLUMNS:
                rows = rows.filter(~is_name)
            else:
                whole = is_name & bool(NAMING_COLUMN.search(column))
                rows = rows.with_columns(
                    pl.when(whole).then(pl.lit(GAP)).otherwise(_erased(value, names)).alias(column)
                )
        return rows

    def label(self, file: str) -> str:
        """A source file's name with any forgotten name erased, and still its own."""
        if not self.hashes:
            return file
        erased = self.scrubbed(pl.LazyFrame({"file": [f"/{file}"]})).collect().item()[1:]
        return file if erased == file else f"{erased}#{self._hash(file)[:8]}"


def _unmistakable(name: pl.Expr) -> pl.Expr:
    return name.str.contains(UNMISTAKABLE) & (name.str.len_chars() >= 6)


def _erased(text: pl.Expr, names: list[str]) -> pl.Expr:
    listed = pl.DataFrame({"name": names}).select(pl.col("name").str.escape_regex(), bare=_unmistakable(pl.col("name")))
    for start, among in (("([@/])", listed), (r"()(?-u:\b)", listed.filter("bare"))):
        if len(among):
            text = text.str.replace_all(rf"(?i){start}(?:{'|'.join(among['name'])})(?-u:\b)", f"${{1}}{GAP}")
    return text
