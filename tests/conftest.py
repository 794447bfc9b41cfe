import numpy as np
import pytest

from infogeo import _variants


@pytest.fixture(params=_variants.supported())
def instruction_set(request):
    """Runs a test on every build of the core that this processor allows."""
    before = _variants.core.instruction_set
    _variants.core.select(request.param)
    yield request.param
    _variants.core.select(before)


@pytest.fixture
def rng():
    return np.random.default_rng(2010)
