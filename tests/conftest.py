import pytest
from hypothesis import HealthCheck, settings

from veu import Key
from veu.kinds import SurrogateConfig

settings.register_profile(
    "quick",
    max_examples=40,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def key():
    return Key(bytes(range(32)))


@pytest.fixture(scope="session")
def style(key):
    return SurrogateConfig(key, "pt_BR")
