"""The stored results. Each trial is committed as it ends; a release publishes them with their summary."""

from collections.abc import Mapping, Sequence
from typing import Any

import dataframely as dy
import polars as pl

from geoloc_pipeline.experiments.summary import summarise
from geoloc_pipeline.experiments.trials import Label
from geoloc_pipeline.lake import releases, tables
from geoloc_pipeline.lake.pruning import prune
from geoloc_pipeline.lake.records import Head
from geoloc_pipeline.lake.schemas.experiments import Designs, Results, Summary
from geoloc_pipeline.lake.store import Store

SCHEMAS: dict[str, type[dy.Schema]] = {"designs": Designs, "results": Results, "summary": Summary}
ORDER = ("position", "repeat")


class Ledger:
    """The experiments' tables. The caller holds their lock from `load` to `publish`."""

    def __init__(self, store: Store, run_id: str) -> None:
        self.store, self.run_id = store, run_id
        self.designs: pl.DataFrame = Designs.create_empty()
        self.results: pl.DataFrame = Results.create_empty()
        self._earlier: pl.DataFrame = self.results

    def load(self) -> None:
        """Read the tables as they stand, since another run may have added to them."""
        self.designs, self.results = self._read("designs"), self._read("results")
        self._earlier = pl.concat([self._earlier, self.results.join(self._earlier, on="trial", how="anti")])

    def declare(self, design: Mapping[str, Any], labels: Sequence[Label]) -> None:
        """Record how an experiment is declared, and drop the results of trials that it no longer has."""
        others, schema = pl.col("experiment") != design["experiment"], self.results.select(Label._fields).schema
        self.designs = pl.concat([self.designs.filter(others), pl.DataFrame([design], self.designs.schema)])
        named = [name for name in Label._fields if name not in ORDER]
        kept = self.results.drop(ORDER).join(pl.DataFrame(labels, schema, orient="row"), on=named, nulls_equal=True)
        self.results = pl.concat([self.results.filter(others), kept], how="diagonal")

    def clear(self, experiment: str, dataset: str) -> None:
        """Drop an experiment's results on a dataset. `scores` still finds them."""
        self.results = self.results.remove(experiment=experiment, dataset=dataset)

    def scores(self, key: str) -> pl.DataFrame | None:
        """The rows of any trial that was run with this key."""
        rows = pl.concat(table.filter(trial=key) for table in (self._earlier, self.results))
        return rows.unique(["split", "subset", "metric"], keep="first") if len(rows) else None

    def add(self, label: Label, scores: pl.DataFrame) -> None:
        """Take a trial's rows."""
        labelled = scores.with_columns(**{name: pl.lit(value) for name, value in label._asdict().items()})
        self.results = pl.concat([self.results, tables.conform(labelled, Results).collect()])

    def commit(self) -> None:
        """Store what has been taken so far."""
        self._write("designs", self.designs)
        self._write("results", self.results)

    def publish(self) -> None:
        """Release the results with their summary, and delete the commits between releases."""
        self.commit()
        self._write("summary", summarise(self.results, self.designs))
        versions = {table: head.version for table, head in self.store.heads().items()}
        releases.publish(self.store, versions, self.run_id, synthetic=False)
        prune(self.store, keep=len(self.store.releases()), spare_days=0)

    def _read(self, table: str) -> pl.DataFrame:
        version = self.store.latest(table)
        return tables.scan(self.store, version).collect() if version else SCHEMAS[table].create_empty()

    def _write(self, table: str, rows: pl.DataFrame) -> None:
        ordered = tables.conform(rows, SCHEMAS[table]).sort(SCHEMAS[table].primary_key())
        version = tables.write_table(self.store, table, SCHEMAS[table], ordered, self.run_id, {})
        if (head := Head(version.number, version.content, {})) != self.store.head(table):
            self.store.move_head(table, head)
