import pytest
from hypothesis import HealthCheck, settings

import topovote as tv

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(params=tv.build_info()["instruction_sets"])
def instruction_set(request):
    with tv.use_instruction_set(request.param):
        yield request.param
