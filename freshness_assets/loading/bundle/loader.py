"""Loading a project's jobs and pipelines."""

from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePosixPath

from freshness_assets.definitions.job_tasks import RunJobTask
from freshness_assets.definitions.jobs import Job, Pipeline, job_id
from freshness_assets.definitions.settings import Settings
from freshness_assets.loading.bundle.assembly import api_jobs, assemble
from freshness_assets.loading.bundle.contents import Bundle
from freshness_assets.loading.bundle.holding import mentioned_files
from freshness_assets.loading.bundle.job_reader import note_scripts, read_job
from freshness_assets.loading.bundle.nodes import ConfigNode
from freshness_assets.loading.bundle.pipelines import read_pipeline
from freshness_assets.loading.bundle.presets import Presets, read_presets
from freshness_assets.loading.bundle.reading import BundleReader
from freshness_assets.loading.bundle.references import DeclaredElsewhere, References
from freshness_assets.loading.bundle.tasks import Resources
from freshness_assets.loading.python.files import read_python_files
from freshness_assets.problems import FreshnessError, Problem, did_you_mean

_KINDS = ("jobs", "pipelines")


def load_bundle(settings: Settings, target: str | None = None) -> Bundle:
    """Faults in files become `problems`. Only an unknown target raises."""
    reading = BundleReader(settings)
    configuration = assemble(reading, target)
    tree, references = configuration.tree, References(reading, configuration)
    _note_other_resources(reading, tree)
    structural = list(reading.problems)
    presets = Presets(queue=True, faulty=True)
    with reading.isolated():
        mode = references.fill(tree["bundle"]["mode"])
        presets = read_presets(reading, mode, references.fill(tree["presets"]))
    bundled, pipeline_nodes = (references.fill(tree["resources"][k]).mapping() for k in _KINDS)
    python = read_python_files(reading)
    created = _keyed(reading, [*api_jobs(reading), *python.jobs], bundled)
    pipeline_nodes = {**pipeline_nodes, **_keyed(reading, python.pipelines, pipeline_nodes)}
    resources = Resources(_aliases({**bundled, **created}), _aliases(pipeline_nodes))

    before = len(reading.problems)
    pipelines = _pipelines(reading, pipeline_nodes, presets)
    if any(problem.severity == "error" for problem in structural + reading.problems[before:]):
        reading.scripts |= mentioned_files(reading)
    jobs = _jobs(reading, bundled, presets, resources)
    jobs |= _jobs(reading, created, Presets(), resources)
    _drop_cycles(reading, jobs)

    libraries = {file for pipeline in pipelines.values() for file in pipeline.files}
    return Bundle(
        configuration.target,
        jobs,
        pipelines,
        frozenset(reading.scripts - libraries),
        reading.notebook_sql,
        tuple(python.views),
        tuple(dict.fromkeys([*reading.problems, *reading.notice()])),
        tuple(dict.fromkeys(reading.extensions)),
        configuration.targets,
        reading.broken_jobs,
    )


def _pipelines(
    reading: BundleReader, nodes: Mapping[str, ConfigNode], presets: Presets
) -> dict[str, Pipeline]:
    pipelines = {}
    for key, node in nodes.items():
        with reading.isolated():
            try:
                pipelines[key] = read_pipeline(reading, node, presets)
            except DeclaredElsewhere as error:
                pipelines[key] = Pipeline(key, key, node.origin, unrunnable=(error.problem,))
                raise
    return pipelines


def _jobs(
    reading: BundleReader, nodes: Mapping[str, ConfigNode], presets: Presets, resources: Resources
) -> dict[str, Job]:
    jobs = {}
    for key, node in nodes.items():
        note_scripts(reading, node)
        with reading.isolated():
            try:
                jobs[key] = read_job(reading, node, presets, resources)
            except FreshnessError as error:
                reading.broken_jobs[key] = error.problem
                if isinstance(error, DeclaredElsewhere):
                    jobs[key] = Job(key, key, node.origin, fault=error.problem)
                raise
    return jobs


def _note_other_resources(reading: BundleReader, tree: ConfigNode) -> None:
    for kind, group in tree["resources"].mapping().items():
        if kind in _KINDS:
            continue
        if hint := did_you_mean(kind[:100], _KINDS):
            reading.problems.append(group.error(f'"{kind}" is not a resource type.{hint}').problem)
        else:
            reading.cloud_only(f"resources.{kind}", group.origin)
    for generator in (tree["python"], tree["experimental"]):
        if isinstance(generator.value, Mapping) and (generator["resources"] or generator["python"]):
            reading.warn(
                'Resources that the bundle generates with "python" are not loaded.\n'
                "Define them in a file that `python` in freshness.yml names.",
                generator.origin,
            )


def _keyed(
    reading: BundleReader, nodes: list[ConfigNode], taken: Mapping[str, ConfigNode]
) -> dict[str, ConfigNode]:
    """Outside a bundle, the key is the name, or else the file's."""
    keyed: dict[str, ConfigNode] = {}
    for node in nodes:
        with reading.isolated():
            key = node["name"].text() or PurePosixPath(node.origin.file).stem
            if earlier := taken.get(key) or keyed.get(key):
                raise node.error(f'"{key}" is already defined at {earlier.origin}.\nRename one.')
            keyed[key] = replace(node, name=key)
    return keyed


def _aliases(nodes: Mapping[str, ConfigNode]) -> dict[str, str]:
    names = {
        name: key
        for key, node in nodes.items()
        if isinstance(node.value, Mapping) and isinstance(name := node["name"].value, str)
    }
    return names | {job_id(key): key for key in nodes} | {key: key for key in nodes}


def _drop_cycles(reading: BundleReader, jobs: dict[str, Job]) -> None:
    started = {
        key: [task.action.job for task in job.all_tasks if isinstance(task.action, RunJobTask)]
        for key, job in jobs.items()
    }
    while True:
        try:
            return TopologicalSorter(started).prepare()
        except CycleError as error:
            cycle = error.args[1]
            message = f"These jobs run each other in a cycle: {' → '.join(cycle)}."
            origin = jobs[cycle[0]].origin
            reading.problems.append(Problem(f"{message}\nRemove a run_job_task.", origin))
            for key in cycle[1:]:
                del jobs[key], started[key]
                reading.broken_jobs[key] = reading.problems[-1]
