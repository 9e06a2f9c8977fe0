"""Saving loses nothing, and loading runs no code unasked."""

import os
from unittest import mock

import pytest
import torch

from tests.helpers import as_darts, fit, small, wave
from tsformer_plugins.darts import PyraformerModel


class OwnLoss(torch.nn.L1Loss):
    pass


@pytest.mark.parametrize("writer", ["torch.save", "pytorch_lightning.Trainer.save_checkpoint"])
def test_a_failed_save_keeps_both_files_and_can_be_retried(writer, empty_folder):
    old, new = (fit(PyraformerModel, wave(period=period)) for period in (12, 5))
    old.save("model_v1.2")

    with mock.patch(writer, side_effect=OSError("disk full")), pytest.raises(OSError, match="full"):
        new.save("model_v1.2")

    assert sorted(os.listdir()) == ["model_v1.2", "model_v1.2.ckpt"]
    assert PyraformerModel.load("model_v1.2").predict(6) == old.predict(6)
    new.save("model_v1.2")
    assert PyraformerModel.load("model_v1.2").predict(6) == new.predict(6)


def test_an_unfitted_model_does_not_inherit_the_weights_at_its_path(empty_folder):
    fit(PyraformerModel, wave()).save("model.pt")

    small(PyraformerModel).save("model.pt")

    assert not PyraformerModel.load("model.pt").model_created


def test_custom_code_is_loaded_only_if_trusted(empty_folder):
    fitted = small(PyraformerModel, loss_fn=OwnLoss()).fit(as_darts(wave()))
    fitted.save("model.pt")

    with pytest.raises(Exception, match="trusted=True"):
        PyraformerModel.load("model.pt")

    assert PyraformerModel.load("model.pt", trusted=True).predict(6) == fitted.predict(6)
