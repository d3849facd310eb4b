"""What the words around a mention say about its place: how far away it is (reach), and whether to heed it (trust)."""

import polars as pl

from geoloc_pipeline.documents.words import STOP, nearby

RELATIONS = {
    "in": "in inside within into heart center middle",
    "on": "on at off along corner",
    "between": "between",
    "beside": "step block across next opposite behind overlooking beside adjacent",
    "near": "near nearby by close closest nearest around walk walking walkable stroll",
    "toward": "to from access view visit explore including like such away minute min",
}
# (reach in km, log-odds of trust) before any learning.
START = {
    "in": {"district": (0.05, 2.5), "street": (0.2, 2.0), "poi": (0.4, 0.5)},
    "on": {"district": (0.1, 2.0), "street": (0.12, 2.5), "poi": (0.25, 0.5)},
    "between": {"district": (0.3, 1.5), "street": (0.2, 2.5), "poi": (0.4, 1.5)},
    "beside": {"district": (0.3, 1.5), "street": (0.25, 2.5), "poi": (0.35, 1.5)},
    "near": {"district": (0.7, 1.0), "street": (0.5, 2.0), "poi": (0.7, 1.0)},
    "toward": {"district": (1.3, 0.0), "street": (0.8, 1.5), "poi": (1.2, 0.5)},
    "none": {"district": (0.1, 1.5), "street": (0.3, 1.5), "poi": (0.7, 0.5)},
    "crossing": {"street": (0.05, 3.5)},
}
RIDES = "train subway bus metro tram ride drive driving car uber lyft taxi cab ferry bike stop commute shuttle line"
WALKS = ["walk", "walking", "foot", "stroll"]
COUNTING = "one two three four five six seven eight nine ten"
NUMBERS = {word: float(n) for n, word in enumerate(COUNTING.split(), 1)}
NUMBERS |= {"fifteen": 15.0, "twenty": 20.0, "thirty": 30.0, "few": 3.0, "couple": 2.0, "half": 0.5, "a": 1.0}
KM_PER_LENGTH = {"block": 0.15, "mile": 1.6, "mi": 1.6, "km": 1.0, "meter": 0.001, "metre": 0.001, "yard": 0.0009}
KM_PER_TIME = {"minute": 0.08, "min": 0.08, "stop": 0.2}
"""On foot. Twice as far where the text does not say how, and four times in a vehicle."""
WINDOW = 12
"""How many words ahead a stated distance, or a vehicle, still applies."""

WORD, KIND, RELATION = pl.col("word"), pl.col("kind"), pl.col("relation")


def read_cues(tokens: pl.DataFrame, mentions: pl.DataFrame) -> pl.DataFrame:
    """Mentions (row, start, end, kind) with what stands around them, and their `first` and `last` row of `tokens`."""
    opens = (WORD.shift() == STOP) | pl.col("row").is_first_distinct()
    relation = WORD.replace_strict({w: name for name, some in RELATIONS.items() for w in some.split()}, default=None)
    tokens = tokens.with_columns(
        at=pl.int_range(pl.len()), sentence=opens.cum_sum(), relation=relation, ride=WORD.is_in(RIDES.split())
    ).with_columns(
        # In "close to" and "steps from", the first word says more than the second.
        relation=pl.when(WORD.is_in(["to", "from"]))
        .then(pl.coalesce(nearby("relation", -1).replace("in", "toward"), RELATION))
        .otherwise(RELATION),
        km=_stated_km(),
    )
    before = [
        pl.when(nearby("word", -1) == "the").then(nearby("word", -n - 1)).otherwise(nearby("word", -n)) for n in (1, 2)
    ]
    opening = tokens.select(
        "row",
        "start",
        "sentence",
        first="at",
        relation=pl.when(~opens).then(_latest(RELATION).shift()),
        stated_km=_latest(pl.col("km"), WINDOW),
        ride=_latest(pl.when("ride").then(1), WINDOW).is_not_null(),
        before=before[0].fill_null(STOP),
        before_that=before[1].fill_null(STOP),
        nth=pl.col("sentence") - pl.when(pl.col("row").is_first_distinct()).then("sentence").forward_fill(),
    )
    closing = tokens.select(
        "row",
        "end",
        last="at",
        after=nearby("word", 1).fill_null(STOP),
        after_that=nearby("word", 2).fill_null(STOP),
        later=pl.when(nearby("word", 1).is_in(["is", "are"])).then(
            pl.coalesce(nearby("relation", n, "sentence") for n in range(2, 6)).replace({"in": "near", "on": "beside"})
        ),
        later_km=pl.coalesce(nearby("km", n, "sentence") for n in range(2, 6)),
    )
    mentions = mentions.join(opening, on=["row", "start"], maintain_order="left")
    mentions = mentions.join(closing, on=["row", "end"], maintain_order="left")
    mentions = mentions.with_columns(relation=pl.coalesce("relation", "later", pl.lit("none")))
    gap = nearby("first", 1, "sentence") - pl.col("last")
    joined = (gap == 1) | (gap <= 3) & pl.col("after").is_in(["and", "at", "between", "meet"])
    meets = (joined & (KIND == "street") & (KIND.shift(-1) == "street")).fill_null(value=False)
    crossing = (meets | meets.shift(fill_value=False)) & RELATION.is_in(["on", "in", "none"])
    return mentions.with_columns(
        relation=pl.when(crossing).then(pl.lit("crossing")).otherwise(RELATION),
        stated_km=pl.when(~crossing, RELATION != "in").then(pl.coalesce("stated_km", "later_km")),
        crowd=pl.when(crossing).then(1).otherwise(pl.len().over("sentence")),
    )


def _latest(value: pl.Expr, window: int | None = None) -> pl.Expr:
    """The last value so far in the sentence."""
    sentence = pl.when(value.is_not_null()).then("sentence").forward_fill(window)
    return pl.when(sentence == pl.col("sentence")).then(value.forward_fill())


def _stated_km() -> pl.Expr:
    """At the unit of "ten minutes" or "2 blocks", that distance."""
    number = pl.coalesce(
        nearby("word", -1).cast(pl.Float64, strict=False), nearby("word", -1).replace_strict(NUMBERS, default=None)
    )
    walked = pl.any_horizontal(nearby("word", n).is_in(WALKS) for n in (1, 2, 3, -2, -3))
    pace = pl.when(walked).then(1).when(pl.col("ride").any().over("sentence")).then(4).otherwise(2)
    unit = pl.coalesce(
        WORD.replace_strict(KM_PER_LENGTH, default=None), pace * WORD.replace_strict(KM_PER_TIME, default=None)
    )
    return pl.when((number * unit).is_between(0.01, 100)).then(number * unit)


def starting_strengths(mentions: pl.DataFrame) -> pl.DataFrame:
    """Adds `reach` (log km) and `trust` (log-odds), from the cues and from `share`, the name's share of documents."""
    rows = [(name, kind, *values) for name, kinds in START.items() for kind, values in kinds.items()]
    table = pl.DataFrame(rows, ["relation", "kind", "reach", "trust"], orient="row")
    stated, title = pl.col("stated_km").is_not_null(), pl.col("nth") == 0
    usual = pl.col("reach").log()
    reach = (
        pl.when(stated)
        .then(0.3 * usual + 0.7 * (0.7 * pl.col("stated_km")).log())
        .otherwise(usual + 0.4 * pl.col("ride"))
    )
    famous = 0.4 * (30 * pl.col("share")).log1p() * ~RELATION.is_in(["in", "crossing"])
    doubtful = (pl.col("form") == "bare") & (RELATION != "crossing") | (pl.col("candidates") > 3) & (KIND == "poi")
    return mentions.join(table, on=["relation", "kind"], maintain_order="left").with_columns(
        reach=reach - 0.3 * title + 0.25 * pl.col("crowd").log() + famous,
        trust=pl.col("trust") + 0.5 * stated + title - famous - doubtful,
    )


def features(mentions: pl.DataFrame) -> pl.DataFrame:
    """A row (`mention`, `cue`) for each fact about a mention whose effect is learned."""
    facts: dict[str, list[pl.Expr | str]] = {
        "form": [KIND, "form"],
        "relation": [KIND, RELATION],
        "sentence": [KIND, pl.col("nth").clip(0, 3)],
        "distance": ["ride", pl.col("stated_km").log().round().cast(pl.Int8).cast(pl.String).fill_null("none")],
        "crowd": [pl.col("crowd").clip(0, 5)],
        "fame": [(1000 * pl.col("share")).log1p().round().cast(pl.Int8)],
        "category": ["category"],
        "candidates": [KIND, pl.col("candidates").clip(0, 4)],
        "name": ["name"],
        "before": ["before", KIND == "district"],
        "two before": ["before_that", "before"],
        "after": ["after"],
        "two after": ["after", "after_that"],
    }
    cues = [pl.concat_str(pl.lit(f"{fact}:"), *parts, separator=" ") for fact, parts in facts.items()]
    return pl.concat(mentions.select(mention=pl.int_range(pl.len()), cue=cue) for cue in cues).drop_nulls()
