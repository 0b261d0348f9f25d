"""A job's trigger, polled as its sensor would."""

import json
import time
from dataclasses import replace

from freshness_assets.history.entries import JobRun
from freshness_assets.history.job_runs import this_process
from freshness_assets.history.log import History
from freshness_assets.workflows.runner import JobRunner
from freshness_assets.workflows.triggers import Request, TriggerMonitor

TASK = {"task_key": "t", "condition_task": {"left": "1", "op": "EQUAL_TO", "right": "1"}}


class Sensor:
    """Keeps nothing between ticks, as if the server restarted each time."""

    def __init__(self, project):
        self.project = project
        self.ahead = 0

    def define(self, **settings):
        job = {"name": "work", "tasks": [TASK], **settings}
        self.project.write("work.json", json.dumps(job))

    def tick(self, after=10, at=None, run=True):
        self.ahead += after
        graph = self.project.graph()
        answer = TriggerMonitor(graph, graph.jobs["work"]).poll(at or time.time() + self.ahead)
        if run and isinstance(answer, Request):
            JobRunner(graph, graph.jobs["work"], answer).run()
        return answer

    def fires(self, **options):
        return isinstance(self.tick(**options), Request)

    @property
    def history(self):
        return History.of(self.project.graph().settings)

    def occupy(self, run_id="busy", **process):
        details = {"process": this_process() | process}
        run = JobRun(subject="work", id=run_id, started_at=time.time(), details=details)
        self.history.put(run)
        return lambda: self.history.put(
            replace(run, ended_at=time.time(), result_state="SUCCEEDED")
        )
