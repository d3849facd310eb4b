"""The names by which texts may refer to each place."""

import polars as pl

from geoloc_pipeline.documents.everyday import INSTITUTIONS, PLACE_TYPES, STREET_TYPES, everyday_words
from geoloc_pipeline.documents.matching import Matcher
from geoloc_pipeline.documents.words import batches, normal_names, sample, words
from geoloc_pipeline.geo.plane import Plane
from geoloc_pipeline.lake.schemas.documents import FORMS

SAMPLE_DOCUMENTS = 20_000
SCATTER_KM = 1.5
"""A short form stands for a place if most other names that hold it lie this near: Harvard does, a city's name not."""
LOWER_SHARE = 0.6
"""A name is everyday language if it lacks capitals this much more often than the corpus's surest names do."""

FULL, SHORT, BARE, INITIALS = range(len(FORMS))
NAME, KIND, RANK = pl.col("name"), pl.col("kind"), pl.col("rank")
GIVEN, SINGLE = RANK == FULL, ~NAME.str.contains(" ")


def name_places(places: pl.DataFrame, documents: pl.DataFrame) -> pl.DataFrame:
    """The PlaceNames table."""
    full = _full_names(places)
    names = pl.concat([full, _short_names(full), _initials(full)])
    doubtful = RANK.is_in([SHORT, BARE]) | GIVEN & SINGLE & (KIND == "poi")
    doubtful &= ~NAME.is_in(full.filter(KIND != "poi")["name"].implode())
    doubtful &= ~NAME.str.contains(rf"^\d+th$| (?:{STREET_TYPES})$")
    scattered = _scattered(names.filter(doubtful)["name"].unique(), full, places)
    names = names.filter(~(doubtful & NAME.is_in(scattered)), NAME.str.contains(r"\p{L}"), NAME.str.len_bytes() > 1)
    return _without_everyday(_flagged(_strongest(names)), documents).sort("name", "place_id")


def _strongest(names: pl.DataFrame) -> pl.DataFrame:
    """Of the places that could claim a name, all that have it in full or claim it in the strongest way."""
    # A station is as good a claimant as the square or street that it is named after, but no match for a district.
    claim = pl.when(GIVEN, KIND == "district").then(FULL - 1).when("station", ~SINGLE).then(FULL).otherwise(RANK)
    kept = names.filter(GIVEN | (claim == claim.min().over("name")))
    return kept.group_by("name", "place_id").agg(KIND.first(), RANK.min())


def _flagged(names: pl.DataFrame) -> pl.DataFrame:
    """Each name's form, whether it needs capitals, and whether it is `sure` to be a place wherever it stands."""
    common = pl.element().is_in(everyday_words()) | pl.element().str.contains(r"^\d+$")
    plain = NAME.str.split(" ").list.eval(common).list.all()
    capitals = plain & SINGLE & (KIND != "district") | plain & ~GIVEN | SINGLE & (RANK == BARE)
    return names.filter(GIVEN | ~(plain & SINGLE)).select(
        "name",
        "place_id",
        form=RANK.replace_strict(dict(enumerate(FORMS))),
        capitals=capitals.all().over("name"),
        sure=(GIVEN & ~SINGLE & (KIND != "poi")).any().over("name"),
        district=(GIVEN & (KIND == "district")).any().over("name"),
    )


def _full_names(places: pl.DataFrame) -> pl.DataFrame:
    """Each name as given, without its article or what it has in brackets, and with 5 for 5th or the reverse."""
    names = places.select("place_id", "kind", written=pl.concat_list("name", "alt_names")).explode("written")
    names = pl.concat([names, names.with_columns(pl.col("written").str.replace_all(r"\s*\(.*?\)", ""))]).unique()
    names = names.with_columns(name=normal_names(names["written"]).str.strip_prefix("the "), rank=FULL)
    names = names.with_columns(station=NAME.str.ends_with(" station"))
    numbered = [NAME.str.replace_all(rf"\b(\d+)(?:th)? ({STREET_TYPES})\b", to) for to in ("$1 $2", "${1}th $2")]
    return pl.concat([names, *(names.with_columns(name) for name in numbered)]).unique()


def _short_names(full: pl.DataFrame) -> pl.DataFrame:
    """Names without the word for their type, streets without their compass point, and each half of a double name."""
    streets, others = full.filter(KIND == "street"), full.filter(KIND != "street")
    stations = others.filter("station").with_columns(
        pl.col("written").str.replace(r"\s*\S+$", "").str.replace_all(r"\s*[-\u2013]\s*", "/").str.split("/")
    )
    halves = stations.explode("written")
    undirected = streets.with_columns(NAME.str.replace(rf"^[nsew] (.+ (?:{STREET_TYPES}))$", "$1"))
    bare = pl.concat([streets, undirected]).with_columns(NAME.str.replace(f" (?:{STREET_TYPES})$", ""))
    return (
        pl.concat(
            [
                others.with_columns(NAME.str.replace(f" (?:{PLACE_TYPES})$", ""), rank=SHORT),
                halves.with_columns(name=normal_names(halves["written"]), rank=SHORT),
                undirected.with_columns(rank=SHORT),
                bare.with_columns(rank=BARE),
            ]
        )
        .join(full, on=["name", "place_id"], how="anti")
        .unique(["name", "place_id", "rank"])
    )


def _scattered(names: pl.Series, full: pl.DataFrame, places: pl.DataFrame) -> list[str]:
    """The names that are part of many other names of districts and POIs, all over the map."""
    holders = full.filter(KIND != "street", ~NAME.is_in(names.implode()))
    held = Matcher(names, overlapping=True).find(words(holders["written"]))
    flat = pl.from_numpy(Plane.around(places).points(places), ["x", "y"]).with_columns(places["place_id"])
    held = held.select("name", place_id=holders["place_id"].gather(held["row"])).unique().join(flat, on="place_id")
    offset = pl.sum_horizontal((pl.col(axis) - pl.col(axis).median()) ** 2 for axis in "xy").sqrt()
    spread = held.group_by("name").agg(km=offset.quantile(0.6), holders=pl.len())
    own = full.group_by("name").agg(own=pl.col("place_id").n_unique())
    spread = spread.join(own, on="name", how="left").fill_null(0)
    return spread.filter(pl.col("km") > SCATTER_KM, pl.col("holders") > 3 + 5 * pl.col("own"))["name"].to_list()


def _initials(full: pl.DataFrame) -> pl.DataFrame:
    """Initials of districts and institutions, such as UES and MIT."""
    named = full.filter((KIND == "district") | (KIND == "poi") & NAME.str.contains(rf"\b(?:{INSTITUTIONS})\b"))
    letters = NAME.str.replace_all(r"\b(?:of|the|and|for|at)\b", "").str.replace_all(r"\s*(\S)\S*\s*", "$1")
    shortest = pl.when((KIND == "district") | NAME.str.contains(" (?:university|college)$")).then(2).otherwise(3)
    named = named.filter(letters.str.len_chars().is_between(shortest, 4), letters.str.contains(r"^\p{L}+$"))
    return named.with_columns(name=letters, rank=INITIALS)


def _without_everyday(names: pl.DataFrame, documents: pl.DataFrame) -> pl.DataFrame:
    """Drop the names that this corpus writes in lower case far more often than it does those of streets."""
    distinct = names.unique("name")
    matcher = Matcher(distinct["name"])
    found = pl.concat(matcher.find(words(batch["text"])) for batch in batches(sample(documents, SAMPLE_DOCUMENTS)))
    counts = found.group_by("name").agg(lower=(~pl.col("capital")).sum(), seen=pl.len()).join(distinct, on="name")
    usual = pl.col("lower").filter("sure").sum() / (pl.col("seen").filter("sure").sum() + 1)
    share = pl.col("lower") / (pl.col("seen") + 1)
    everyday = counts.filter(share - usual > LOWER_SHARE * (1 - usual), usual < 0.5, ~pl.col("district"))
    return names.join(everyday, on="name", how="anti").drop("sure", "district")
