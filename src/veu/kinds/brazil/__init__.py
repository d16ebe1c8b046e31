"""Identifiers issued in Brazil."""
