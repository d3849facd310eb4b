"""Deciding what to release once steps have run."""

from geoloc_pipeline.errors import LakeError
from geoloc_pipeline.evaluation.regression import not_much_worse
from geoloc_pipeline.lake import releases, tables
from geoloc_pipeline.lake.records import Release
from geoloc_pipeline.lake.store import Store
from geoloc_pipeline.progress import log
from geoloc_pipeline.project import Dataset
from geoloc_pipeline.steps.plan import Plan
from geoloc_pipeline.steps.step import Verdict


def consistent(store: Store, plan: Plan) -> dict[str, int]:
    """The heads that passed their checks and were made from one another as they now stand."""
    heads = store.heads()
    found: dict[str, int] = {}
    for node in plan.nodes:
        lineage = {table: found.get(table) for table in node.reads}
        own = [heads.get(table) for table in node.outputs]
        if all(head and head.passed and head.inputs == lineage for head in own) and len({h.key for h in own if h}) == 1:
            found |= {table: heads[table].version for table in node.outputs}
    return found


def release(store: Store, plan: Plan, dataset: Dataset, run_id: str, *, accept: bool) -> tuple[Release, Verdict]:
    """Publish the whole plan, unless its model is much worse than before. Returns the release that stands."""
    ready = consistent(store, plan)
    if stale := [table for table in plan.tables if table not in ready]:
        raise LakeError(f"{store.name} cannot be released: {', '.join(stale)} are missing, stale or failed a check.")
    return _publish(store, plan, dataset, ready, run_id, accept=accept)


def release_part(store: Store, plan: Plan, dataset: Dataset, run_id: str, *, accept: bool) -> None:
    """After a run of part of the graph, publish what belongs together, if that takes no table away from users."""
    ready, current = consistent(store, plan), store.published()
    if ready and ready.keys() >= (current.tables.keys() & plan.tables.keys() if current else set()):
        _publish(store, plan, dataset, ready, run_id, accept=accept)
    elif current:
        log.info(
            "%s: release %d stays until the rest is rebuilt; newer tables are in the schema %s_draft",
            *(store.name, current.number, store.name),
        )


def _publish(
    store: Store, plan: Plan, dataset: Dataset, ready: dict[str, int], run_id: str, *, accept: bool
) -> tuple[Release, Verdict]:
    current = store.published()
    verdict = Verdict(True, "There is no other published model to compare with")
    if (
        current
        and not current.held
        and "accounts" in ready
        and current.tables.get("user_locations", ready["user_locations"]) != ready["user_locations"]
    ):
        new = {table: tables.scan(store, store.version(table, ready[table])) for table in ("user_locations", "homes")}
        old = tables.Published(store)["user_locations"]
        first = next(name for name, method in plan.methods.items() if method.task == "users")
        verdict = Verdict(*not_much_worse(old, new["user_locations"], new["homes"], first, dataset.tolerance))
        if not verdict.passed and not accept:
            advice = f"Release {current.number} stays; `geoloc run --accept` publishes the new one all the same."
            return current, Verdict(False, f"{verdict.message}. {advice}")
    return releases.publish(store, ready, run_id, synthetic=dataset.synthetic), Verdict(True, verdict.message)
