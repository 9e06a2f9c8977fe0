import os

# The models here are tiny, and the suite runs in several processes. Set before any library loads.
os.environ["OMP_NUM_THREADS"] = "1"

import pytest
import torch
from hypothesis import settings

torch.cuda.is_available()  # CUDA reads its environment once, so let it see the real one
os.environ["MPLBACKEND"] = "Agg"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=12, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def on_the_cpu(request, monkeypatch):
    """Many tests compare fits bit for bit, which only a CPU repeats."""
    if request.path.name != "test_gpu.py":
        monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
