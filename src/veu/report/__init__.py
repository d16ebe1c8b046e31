"""The report that a privacy officer signs: one set of records, rendered as JSON or HTML."""
