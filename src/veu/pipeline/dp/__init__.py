"""The differential privacy commands."""
