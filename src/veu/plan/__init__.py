"""The plan: what to do with every column. It is a stored format, so it carries a version."""

from veu.plan.join import Join
from veu.plan.plan import Plan, TablePlan
from veu.plan.profile import Anonymity, Profile

__all__ = ["Anonymity", "Join", "Plan", "Profile", "TablePlan"]
