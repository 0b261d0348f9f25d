# Databricks notebook source
import json
import random
from uuid import uuid4

from databricks.sdk.runtime import dbutils

reading = {
    "city": random.choice(["Lyon", "Nantes", "Nice"]),
    "celsius": random.randint(15, 38),
    "taken_at": dbutils.widgets.get("taken_at"),
}

# COMMAND ----------

dbutils.fs.put(f"/Volumes/main/weather/landing/{uuid4()}.json", json.dumps(reading))
