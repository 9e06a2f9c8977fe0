"""sktime's own suite, whole."""

import pytest
from sktime.utils.estimator_checks import check_estimator

from tests.helpers import FORECASTERS


@pytest.mark.parametrize("forecaster", FORECASTERS)
def test_passes_every_check_of_sktime(forecaster):
    import skpro  # noqa: F401  (without it, sktime passes its distribution checks unrun)

    results = check_estimator(forecaster, raise_exceptions=False, verbose=False)

    assert {name: result for name, result in results.items() if result != "PASSED"} == {}
    assert len(results) > 800
    assert not forecaster.get_class_tag("tests:skip_by_name")


@pytest.mark.parametrize("forecaster", FORECASTERS)
def test_the_tags_describe_a_network_that_takes_any_table(forecaster):
    tags = forecaster.get_class_tags()

    assert "deep_learning" in tags["category"]
    assert "statistical" not in tags["category"]
    assert all(value for name, value in tags.items() if name.startswith("capability:"))
    assert tags["pretrain:fitted_params"] == ["pretrained_"]
