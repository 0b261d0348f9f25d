import shutil

from examples.flights.feed import feed
from examples.orders.seed import seed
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
