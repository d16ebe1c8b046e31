"""Recognize street addresses in free text, from the street to the postal code."""
