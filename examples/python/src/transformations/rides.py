from pyspark import pipelines as dp
from pyspark.sql import SparkSession, Window
from pyspark.sql import functions as F
from tariff import CENTS_A_MINUTE, fare

spark = SparkSession.active()


@dp.table(comment="Every ride that a dock reported, some of them twice.")
def reported_rides():
    files = spark.readStream.format("cloudFiles").option("cloudFiles.format", "json")
    schema = "ride_id LONG, station STRING, bike STRING, started TIMESTAMP, minutes INT"
    return files.schema(schema).load(spark.conf.get("landing"))


@dp.table(comment="Each ride once.")
@dp.expect_or_drop("has_station", "station IS NOT NULL")
@dp.expect("returned_within_an_hour", "minutes <= 60")
def rides():
    return spark.readStream.table("reported_rides").dropDuplicates(["ride_id"])


@dp.materialized_view(comment="Rides and takings by day and station.")
def takings():
    priced = spark.read.table("rides").withColumn("cents", F.udf(fare, "long")("bike", "minutes"))
    days = priced.groupBy(F.to_date("started").alias("day"), "station")
    return days.agg(F.count("*").alias("rides"), F.sum("cents").alias("cents"))


def define_longest_rides(bike):
    @dp.materialized_view(name=f"longest_{bike}_rides", comment="The longest from each station.")
    def longest():
        place = F.row_number().over(
            Window.partitionBy("station").orderBy(F.desc("minutes"), "ride_id")
        )
        chosen = spark.read.table("rides").where(F.col("bike") == bike)
        return chosen.withColumn("place", place).where("place = 1").drop("place")


for bike in CENTS_A_MINUTE:
    define_longest_rides(bike)
