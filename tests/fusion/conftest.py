import pytest

import topovote


@pytest.fixture(params=["reference", "fast"])
def votes(request):
    """Each of the two implementations in turn."""
    return topovote.reference if request.param == "reference" else topovote
