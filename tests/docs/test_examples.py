import json
import shutil

from examples.flights.feed import feed
from examples.orders.seed import seed
from examples.python.land import land
from tests.servers import REPOSITORY


def copy(example, project):
    for file in (REPOSITORY / "examples" / example).glob("*.sql"):
        shutil.copy(file, project.root)


def test_a_year_of_flights_adds_up(project):
    copy("flights", project)
    feed(project.root, days=364, pause=0)
    project.refresh()
    feed(project.root, days=1, pause=0)
    assert project.refresh()["airport_delays"]["strategy"] == "incremental"
    *airports, everything = project.rows("gold.airport_delays")
    assert [row[:2] for row in airports] == [("EWR", 120_835), ("JFK", 111_279), ("LGA", 104_662)]
    assert everything == ("all", 336_776, 12.64)
    project.verify()


def test_the_orders_cascade(project):
    copy("orders", project)
    seed(project.root)
    project.refresh()
    names = project.sql("SELECT name FROM gold.top_customers ORDER BY spent DESC")
    assert names == [["Hill Cycles"], ["Corner Bakery"], ["Harbour Books"]]


def test_the_python_pipeline(project):
    local = shutil.ignore_patterns("warehouse", "volumes", ".freshness")
    shutil.copytree(REPOSITORY / "examples/python", project.root, ignore=local, dirs_exist_ok=True)
    land(project.root)
    project.refresh()
    lines = (project.root / "volumes/main/bikes/rides/day-0.json").read_text().splitlines()
    rides = [ride for ride in map(json.loads, set(lines)) if ride["station"] == "Park"]
    prices = {"classic": 10, "electric": 25}
    cents = sum(max(ride["minutes"] - 5, 0) * prices[ride["bike"]] for ride in rides)
    assert ("Park", len(rides), cents) in project.rows("bikes.totals")
