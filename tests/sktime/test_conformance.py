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
