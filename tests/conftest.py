"""Hypothesis profiles: "ci" is seeded and quick; run `--hypothesis-profile=thorough` on demand."""

import os
import sys

import pytest
from hypothesis import HealthCheck, settings

patient = {"deadline": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("ci", max_examples=20, derandomize=True, database=None, **patient)
settings.register_profile("thorough", max_examples=2000, derandomize=False, **patient)
settings.load_profile("ci")

os.environ["MPLBACKEND"] = "agg"  # no test opens a window


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")
