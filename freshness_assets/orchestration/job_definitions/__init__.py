"""The project's jobs and pipelines as Dagster jobs, with a sensor for each trigger."""

import dagster as dg

from freshness_assets.definitions.jobs import runnable_jobs
from freshness_assets.orchestration.job_definitions.ops import AssetKeys, broken_job, dagster_job
from freshness_assets.orchestration.job_definitions.sensors import trigger_sensor
from freshness_assets.orchestration.live import LiveProject
from freshness_assets.orchestration.names import job_names

_MANY_TRIGGERS = 8


def job_definitions(project: LiveProject, asset_key: AssetKeys) -> dg.Definitions:
    graph = project.loaded
    jobs = [job for job in runnable_jobs(graph.jobs, graph.pipelines).values() if not job.fault]
    interval = 2 if sum(len(job.triggers) for job in jobs) <= _MANY_TRIGGERS else 5
    names, sensors = job_names(graph), []
    broken = graph.broken_jobs.keys() - {job.key for job in jobs}
    definitions = [broken_job(names[key], graph.broken_jobs[key]) for key in sorted(broken)]
    for job in jobs:
        definitions.append(definition := dagster_job(project, job, names[job.key], asset_key))
        sensors += [
            trigger_sensor(project, job, index, definition, interval)
            for index in range(len(job.triggers))
        ]
    return dg.Definitions(jobs=definitions, sensors=sensors)
