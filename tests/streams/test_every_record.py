"""Random edits and messy files: each record is loaded, rescued or refused, and none twice."""

import gzip
import json
import random
from itertools import count

import pytest

SPELLINGS = ["/Volumes/main/raw/in", "dbfs:/Volumes/main/raw/in/*", "volumes/main/raw/in/", "link"]
QUERY = (
    "SELECT {distinct} id, amount, _rescued_data {more}"
    " FROM STREAM read_files('{path}', schemaHints => 'id INT, amount INT')"
)


def csv(records, separator=",", end="\n", title=""):
    lines = [("id", "amount"), *records]
    return title + "".join(f"{key}{separator}{amount}{end}" for key, amount in lines)


def json_lines(records):
    return "".join(json.dumps({"amount": amount, "id": key}) + "\n" for key, amount in records)


WRITERS = [
    ("csv", lambda records: csv(records).encode()),
    ("csv", lambda records: csv(records, ";", "\r\n").encode("utf-8-sig")),
    ("tsv", lambda records: csv(records, "\t").encode("utf-16")),
    ("csv", lambda records: csv(records, title="Sales report\n\n").encode()),
    ("csv", lambda records: csv(records).rstrip().encode()),
    ("csv.gz", lambda records: gzip.compress(csv(records).encode())),
    ("json", lambda records: json_lines(records).encode()),
]


class Story:
    """A project, beside a plain account of the records that its table must hold."""

    def __init__(self, project, define, land, seed):
        self.project, self.define, self.land = project, define, land
        self.random, self.numbers = random.Random(seed), count(100)
        self.files, self.loaded, self.versions = {}, {}, {}
        self.flow, self.parts = "", {"distinct": "", "more": "", "path": SPELLINGS[0]}
        (project.root / "link").symlink_to(project.root / "volumes/main/raw/in")
        self.add_file()
        self.redefine()
        self.refresh()

    def records(self):
        amounts = self.random.choices([1, 25, -3, "soon"], k=self.random.randint(1, 3))
        return [(next(self.numbers), amount) for amount in amounts]

    def save(self, name, records=None):
        writer, saved = self.files[name]
        return self.land(name, writer(records or saved), age=next(self.numbers))

    def redefine(self, **edits):
        query = QUERY.format(**self.parts | edits)
        flow = f"; CREATE FLOW {self.flow} AS INSERT INTO t BY NAME" if self.flow else " AS"
        self.define(f"CREATE STREAMING TABLE t{flow} {query}")

    def refresh(self):
        self.project.refresh()
        self.loaded |= {key: n for _, records in self.files.values() for key, n in records}
        self.check()
        self.versions[self.project.delta("t").version()] = dict(self.loaded)

    def refused(self, *arguments, naming):
        done = self.project.run("refresh", *arguments)
        assert done.status != 0 and naming in done.err
        self.check()

    def check(self):
        found = [
            (key, json.loads(rescued)["amount"] if rescued else amount)
            for key, amount, rescued, *_ in self.project.rows("t")
        ]
        assert found == sorted(self.loaded.items())

    def some_file(self):
        return self.random.choice(sorted(self.files))

    def add_file(self):
        extension, writer = self.random.choice(WRITERS)
        name = f"{self.random.choice(['', 'sub/'])}{next(self.numbers)}.{extension}"
        self.files[name] = writer, self.records()
        self.save(name)

    def grow_file(self):
        name = self.some_file()
        self.files[name][1].extend(self.records())
        self.save(name)

    def save_again(self):
        self.save(self.some_file())

    def overwrite_by_mistake(self):
        self.save(name := self.some_file(), self.records())
        self.refused(naming=name)
        self.save(name)

    def land_cut_file(self):
        name = f"{next(self.numbers)}.json"
        self.files[name] = WRITERS[-1][1], self.records()
        self.land(name, json_lines(self.files[name][1])[:-3])
        self.refused(naming=name)
        self.save(name)

    def delete_file(self):
        self.save(name := self.some_file()).unlink()
        del self.files[name]
        self.add_file()
        self.refused("--full", naming="--allow-data-loss")

    def respell_folder(self):
        self.parts["path"] = self.random.choice(SPELLINGS)
        self.redefine()

    def rename_flow(self):
        self.flow = self.random.choice(["", "first", "second"])
        self.redefine()

    def add_column(self):
        self.parts["more"] += f", id + 1 AS c{next(self.numbers)}"
        self.redefine()

    def rewind(self):
        version = self.random.choice(sorted(self.versions))
        assert self.project.run("rewind", "t", "--to", str(version)).status == 0
        self.loaded = dict(self.versions[version])
        self.check()

    def try_distinct(self):
        self.redefine(distinct="DISTINCT")
        self.refused(naming="--full")
        self.redefine()


STEPS = [
    *(Story.add_file, Story.grow_file, Story.grow_file, Story.save_again, Story.delete_file),
    *(Story.overwrite_by_mistake, Story.land_cut_file, Story.rewind),
    *(Story.respell_folder, Story.rename_flow, Story.add_column, Story.try_distinct),
]


@pytest.mark.parametrize("seed", range(3))
def test_every_record_is_accounted_for(project, define, land, seed):
    story = Story(project, define, land, seed)
    for step in story.random.sample(STEPS, len(STEPS)):
        step(story)
        if story.random.random() < 0.5:
            story.random.choice([story.add_file, story.grow_file])()
        story.refresh()
