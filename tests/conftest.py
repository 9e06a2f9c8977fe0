import os

import pytest
import torch
from hypothesis import settings

os.environ["MPLBACKEND"] = "Agg"
# The models here are tiny, and the suite runs in several processes.
torch.set_num_threads(1)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=12, database=None)
settings.load_profile("seeded")


@pytest.fixture
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path
