"""Making a node's tables: skip it if it is fresh, else compute, store and check them."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import dataframely as dy
import polars as pl

from geoloc_pipeline.errors import LakeError
from geoloc_pipeline.lake import tables
from geoloc_pipeline.lake.checking import broken_rules
from geoloc_pipeline.lake.records import Head, Version
from geoloc_pipeline.lake.store import Store
from geoloc_pipeline.steps.calling import compute, invoke
from geoloc_pipeline.steps.ingest import REJECTS_CHECK, ingest
from geoloc_pipeline.steps.keys import call_key, code_key
from geoloc_pipeline.steps.memory import released
from geoloc_pipeline.steps.plan import Node
from geoloc_pipeline.steps.step import Source, Step, Verdict

SCHEMA_CHECK = "schema_and_keys"


@dataclass(frozen=True)
class Outcome:
    """Where a node's tables stand after it ran."""

    heads: Mapping[str, Head]
    fresh: bool
    """Whether nothing had to be computed."""
    seconds: float


def check_names(node: Node) -> dict[str, list[str]]:
    """The blocking checks of each of a node's tables. A step's own checks hang on its first."""
    if isinstance(node.step, Source):
        return {table: [REJECTS_CHECK] for table in node.outputs}
    own = [check.run.__name__ for check in node.step.checks]
    return {table: [SCHEMA_CHECK, *(own if place == 0 else [])] for place, table in enumerate(node.outputs)}


@released()
def materialize(node: Node, store: Store, root: Path, run_id: str) -> Outcome:
    """Bring a node's tables up to date. The caller holds the dataset's lock."""
    start = time.perf_counter()
    before = {table: head for table in node.outputs if (head := store.head(table))}
    if isinstance(node.step, Source):
        heads = dict.fromkeys(node.outputs, ingest(node.step, store, root, run_id))
    else:
        heads = _run(node, node.step, store, before, run_id)
    for table, head in heads.items():
        if head != before.get(table):
            store.move_head(table, head)
    fresh = all(table in before and before[table].key == head.key for table, head in heads.items())
    return Outcome(heads, fresh, time.perf_counter() - start)


def step_key(step: Step, contents: Mapping[str, str]) -> str:
    """Hash of all that a step's tables depend on, given a hash of each table that it reads."""
    return tables.digest(
        [call_key(call) for call in (step, *step.checks, step.preview) if call],
        [code_key(compute), *map(code_key, step.outputs.values())],
        step.finish and code_key(step.finish),
        step.fingerprint and step.fingerprint(),
        contents,
    )


def _run(node: Node, step: Step, store: Store, before: Mapping[str, Head], run_id: str) -> dict[str, Head]:
    inputs = {table: _usable(store, table) for table in node.reads}
    lineage = {table: version.number for table, version in inputs.items()}
    key = step_key(step, {table: version.content for table, version in inputs.items()})
    if len(before) == len(step.outputs) and all(head.key == key for head in before.values()):
        return {table: replace(head, inputs=lineage) for table, head in before.items()}

    first = next(iter(step.outputs))
    frames = {table: tables.scan(store, version) for table, version in inputs.items()}
    previous = {"previous": tables.scan(store, latest)} if (latest := store.latest(first)) else {}
    versions = {
        table: tables.write_table(store, table, step.outputs[table], rows, run_id, lineage)
        for table, rows in compute(step, frames | previous).items()
    }
    frames |= {table: tables.scan(store, version) for table, version in versions.items()}
    checks: dict[str, dict[str, tuple[bool, str]]] = {
        table: {SCHEMA_CHECK: _fits_schema(frames[table], schema)} for table, schema in step.outputs.items()
    }
    checks[first] |= {check.run.__name__: invoke(check, frames) for check in step.checks}
    previews = {first: invoke(step.preview, frames)} if step.preview else {}
    return {table: Head(v.number, key, lineage, checks[table], previews.get(table)) for table, v in versions.items()}


def _usable(store: Store, table: str) -> Version:
    head = store.head(table)
    if head is None:
        raise LakeError(
            f"{store.name}/{table} has not been made yet. Materialise it first: a * before an asset's key selects "
            "all that it needs."
        )
    if not head.passed:
        raise LakeError(f"{store.name}/{table} failed a check, so nothing is made from it.")
    return store.version(table, head.version)


def _fits_schema(rows: pl.LazyFrame, schema: type[dy.Schema]) -> Verdict:
    broken = broken_rules(rows, schema)
    found = ", ".join(f"{count:,} rows break {rule}" for rule, count in broken.items())
    return Verdict(not broken, found or "Types, ranges and keys hold")
