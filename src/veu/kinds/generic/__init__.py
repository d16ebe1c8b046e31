"""Kinds that belong to no one country, and those of the United States."""
