"""Hypothesis profiles: "ci" is seeded and quick; run `--hypothesis-profile=thorough` on demand."""

from hypothesis import HealthCheck, settings

patient = {"deadline": None, "suppress_health_check": list(HealthCheck)}
settings.register_profile("ci", max_examples=20, derandomize=True, database=None, **patient)
settings.register_profile("thorough", max_examples=2000, derandomize=False, **patient)
settings.load_profile("ci")
