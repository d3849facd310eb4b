"""Running the same assets on a Dask cluster. Imported only by a project that names one."""

import json
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg
import distributed
from dagster._core.execution.context.system import PlanOrchestrationContext
from dagster._core.execution.plan.plan import ExecutionPlan
from dagster_dask.executor import DASK_RESOURCE_REQUIREMENTS_KEY, DaskExecutor

from geoloc_pipeline.defs.assets import DEVICE_TAG
from geoloc_pipeline.defs.session import Session, open_session
from geoloc_pipeline.errors import SettingsError
from geoloc_pipeline.parallel import MAPPER
from geoloc_pipeline.project import Project, load_project
from geoloc_pipeline.steps.plan import Plan

GPU = "GPU"
"""The Dask resource that a worker with a GPU announces."""


def cluster_executor(project: Project, plans: dict[str, Plan]) -> dg.ExecutorDefinition:
    """dagster-dask's executor, with the lake held by the process that launched the run."""
    return dg.ExecutorDefinition("dask", executor_creation_fn=lambda _: _Executor(project, plans))


def reconstructable(project: Project, *, on_worker: bool) -> Any:
    """The project's job, as another process finds it. Dagster caches by these arguments, so one is new each run."""
    arguments: dict[str, object] = {"root": str(project.root), "on_worker": on_worker, "_nonce": uuid.uuid4().hex}
    return dg.build_reconstructable_job(__name__, "_job", None, arguments)


def _job(root: str, on_worker: bool, _nonce: str) -> dg.JobDefinition:
    from geoloc_pipeline.defs.build import build_definitions

    project = load_project(root)

    @dg.resource
    def lake(context: dg.InitResourceContext) -> Iterator[Session]:
        assert context.run is not None
        with _spreading():
            yield Session.of(project, context.run)

    return build_definitions(project, lake if on_worker else None).resolve_job_def("rebuild")


@contextmanager
def _spreading() -> Iterator[None]:
    def on_workers(work: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
        # The step gives up its worker's slot while it waits, so that even a single worker gets through.
        with distributed.worker_client() as client:
            waiting = client.map(work, items, pure=False)[::-1]
            while waiting:
                yield waiting.pop().result()

    token = MAPPER.set(on_workers)
    try:
        yield
    finally:
        MAPPER.reset(token)


def has_gpu(project: Project) -> bool:
    """Whether some worker has a GPU, after making sure that the cluster can run the project."""
    try:
        client = distributed.Client(project.cluster, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingsError(f"cluster: no Dask scheduler answers at {project.cluster}: {error}") from None
    with client:
        workers, folders = client.scheduler_info(n_workers=-1)["workers"].values(), client.run(os.getcwd).values()
    if not workers or any(w["nthreads"] > 1 for w in workers) or any(Path(f) != project.root for f in folders):
        raise SettingsError(
            f"cluster: start each worker in {project.root}, as `dask worker {project.cluster} --nthreads 1`."
        )
    return any(GPU in worker["resources"] for worker in workers)


class _Executor(DaskExecutor):
    def __init__(self, project: Project, plans: dict[str, Plan]) -> None:
        super().__init__("existing", {"address": project.cluster})  # type: ignore[no-untyped-call]
        self.project, self.plans = project, plans

    def execute(
        self, plan_context: PlanOrchestrationContext, execution_plan: ExecutionPlan
    ) -> Iterator[dg.DagsterEvent]:
        # A step that asked for a GPU which no worker has would wait for ever.
        for step in execution_plan.get_steps_to_execute_in_topo_order() if has_gpu(self.project) else ():
            if step.tags and step.tags.get(DEVICE_TAG) in ("auto", "cuda"):
                step.tags[DASK_RESOURCE_REQUIREMENTS_KEY] = json.dumps({GPU: 1})  # type: ignore[index]
        # Workers outlive runs, and would otherwise keep the geoloc.toml that they first read.
        data = plan_context.plan_data._replace(job=reconstructable(self.project, on_worker=True))
        context = PlanOrchestrationContext(data, plan_context.log, self, None)
        with open_session(self.project, self.plans, plan_context.dagster_run) as session:
            for event in super().execute(context, execution_plan):
                dataset, _, table = (event.step_key or "").rpartition("__")
                if event.is_step_failure or table == "release":
                    session.settled.add(dataset)
                yield event
