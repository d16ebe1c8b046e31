"""Identifiers issued in Korea."""
