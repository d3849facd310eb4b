"""The resource through which a run writes to the lake."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import dagster as dg

from geoloc_pipeline.lake.catalog import refresh_catalog
from geoloc_pipeline.lake.store import Lake, Store
from geoloc_pipeline.project import Project
from geoloc_pipeline.steps.plan import Plan
from geoloc_pipeline.steps.publishing import release_part

ACCEPT_TAG = "geoloc/accept"


@dataclass
class Session:
    """One run's hold on the lake."""

    project: Project
    run_id: str
    accept: bool
    """Whether to publish a model even if it is much worse than the published one."""
    settled: set[str] = field(default_factory=set)
    """Datasets that need no release when the run ends: theirs was tried, or a step failed."""

    @classmethod
    def of(cls, project: Project, run: dg.DagsterRun) -> "Session":
        """A run's session, before any lock is taken."""
        return cls(project, run.run_id, accept=run.tags.get(ACCEPT_TAG) == "true")

    def store(self, dataset: str) -> Store:
        """A dataset's part of the lake."""
        return Lake(self.project.lake_path).store(dataset)


@contextmanager
def open_session(project: Project, plans: dict[str, Plan], run: dg.DagsterRun) -> Iterator[Session]:
    """Hold the run's datasets from its first step to its last, and leave the lake ready to query."""
    session = Session.of(project, run)
    keys = [*(run.asset_selection or ()), *(check.asset_key for check in run.asset_check_selection or ())]
    # In a fixed order, so that two runs cannot each hold what the other waits for.
    names = sorted(plans.keys() & {key.path[0] for key in keys} if keys else plans)
    with ExitStack() as locks:
        for name in names:
            locks.enter_context(session.store(name).writing())
        yield session
        for name in sorted(set(names) - session.settled):
            release_part(session.store(name), plans[name], project.datasets[name], run.run_id, accept=session.accept)
        refresh_catalog(Lake(project.lake_path))


def session_resource(project: Project, plans: dict[str, Plan]) -> dg.ResourceDefinition:
    """The session as a Dagster resource, which lives as long as a run does."""

    @dg.resource(description="The lake: one writer per dataset, and a fresh catalog when the run ends.")
    def lake(context: dg.InitResourceContext) -> Iterator[Session]:
        assert context.run is not None
        with open_session(project, plans, context.run) as session:
            yield session

    return lake
