"""The published jobs and pipelines, as bundles. The checkout's own builders give their settings."""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

CATALOG, SCALE_FACTOR = "tpcdi", 10
FLAVOURS = ("declarative", "expectations", "single_batch", "incremental")

_EDITIONS = {"declarative": "CORE", "expectations": "ADVANCED"}
_SOURCES, _VOLUME = "/Workspace/tpcdi/src", "/Volumes/tpcdi/raw/files/"
# What the checkout's driver notebook passes with its defaults.
_ARGUMENTS = {
    "job_name": "tpcdi",
    "catalog": CATALOG,
    "wh_target": "bench",
    "scale_factor": SCALE_FACTOR,
    "tpcdi_directory": _VOLUME,
    "repo_src_path": _SOURCES,
    "cloud_provider": "AWS",
    "exec_type": "DBSQL",
    "wh_id": "warehouse",
    "serverless": "YES",
    "pred_opt": "DISABLE",
    "perf_opt_flg": False,
    "null_constraint": "NOT NULL",
    "opt_write": "'delta.autoOptimize.optimizeWrite'=True",
    "index_cols": "",
    "data_generator": "digen",
    "datagen_label": "native_data_gen",
}


def write_project(folder: Path, flavour: str, checkout: Path, data: Path) -> str:
    """Write a project whose job `tpcdi` runs the flavour. Gives the schema that it fills."""

    def build(builder: str, **arguments: object) -> dict[str, Any]:
        module = importlib.import_module(f"workflow_builders.{builder}")
        return module.build(**_ARGUMENTS, **arguments)

    sys.path.insert(0, str(checkout / "src" / "tools"))
    resources = {}
    if edition := _EDITIONS.get(flavour):
        resources["pipelines"] = {"warehouse": build("sdp_pipeline", edition=edition)}
        job = build(
            "sdp_workflow", edition=edition, pipeline_id="${resources.pipelines.warehouse.id}"
        )
    else:
        job = build(f"workflows_{flavour}", batched_label=flavour)
    resources["jobs"] = {"tpcdi": job}
    locations = {f"{_SOURCES}/": f"{checkout / 'src'}/", _VOLUME: f"{data}/"}
    folder.mkdir(parents=True)
    bundle = {"bundle": {"name": "tpcdi"}, "resources": resources}
    (folder / "databricks.yml").write_text(json.dumps(bundle, indent=1))
    (folder / "freshness.yml").write_text(json.dumps({"locations": locations}))
    database = next(p["default"] for p in job["parameters"] if p["name"] == "wh_db")
    return f"{CATALOG}.{database}_{SCALE_FACTOR}"
