import pytest

import unsweep
from unsweep.errors import InputError


def test_cuda_is_refused_before_anything_is_cleaned(beam, monkeypatch):
    monkeypatch.setattr("unsweep.pipeline.beam.prepare", pytest.fail)
    with pytest.raises(InputError, match="not available"):
        unsweep.search(beam(), device="cuda")
