"""Lands the next day of made-up rides: `python examples/python/land.py`."""

import json
import random
from datetime import datetime, timedelta
from pathlib import Path

RIDES_A_DAY = 500
STATIONS = ("Harbour", "Market", "Museum", "Park", None)


def land(project: Path = Path(__file__).parent) -> None:
    folder = project / "volumes" / "main" / "bikes" / "rides"
    folder.mkdir(parents=True, exist_ok=True)
    day = len(list(folder.iterdir()))
    chance = random.Random(day)
    rides = [
        {
            "ride_id": day * RIDES_A_DAY + number,
            "station": chance.choices(STATIONS, weights=(30, 40, 10, 19, 1))[0],
            "bike": chance.choice(("classic", "electric")),
            "started": str(datetime(2026, 5, 1) + timedelta(day, chance.randrange(86_400))),
            "minutes": 1 + int(chance.expovariate(1 / 15)),
        }
        for number in range(RIDES_A_DAY)
    ]
    reported = rides + chance.sample(rides, 10)
    (folder / f"day-{day}.json").write_text("".join(f"{json.dumps(ride)}\n" for ride in reported))


if __name__ == "__main__":
    land()
