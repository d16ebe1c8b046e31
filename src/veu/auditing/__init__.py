"""Measure a table's re-identification risk, and a masked copy's leaks and utility relative to its original."""
