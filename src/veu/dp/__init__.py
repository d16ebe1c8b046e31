"""Differential privacy: noise, statistics and budgets. OpenDP draws all the noise and does the accounting."""
