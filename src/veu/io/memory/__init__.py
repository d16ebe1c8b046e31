"""Tables in memory: pandas, Polars and Arrow."""
