"""Views whose query runs on a Spark Connect engine, which writes files for us to commit."""
