"""Matches the components of a series with those that the model was fitted on."""

from collections.abc import Iterable

from .._core.data.columns import order_of


def is_encoded(name: str) -> bool:
    """Whether one of darts' encoders has made this covariate."""
    return name.startswith("darts_enc_")


def matched(components: Iterable, fitted: tuple, kind: str = "series") -> list[int] | slice:
    """The index that puts `components` in the `fitted` order.

    New names go by position, as always in darts. Covariates must then all be new. Targets are
    often named after their series, so some may be, as long as no known one has moved.
    """
    if len(fitted) < 2:
        return slice(None)
    found = tuple(map(str, components))
    if len(found) == len(fitted) and set(found) != set(fitted):
        known = [name for name in found if name in fitted and not is_encoded(name)]
        moved = any(found.index(name) != fitted.index(name) for name in known)
        if moved or (known and kind.endswith("covariates")):
            raise ValueError(
                f"{kind} has {[name for name in found if name not in fitted]} in place of "
                f"{[name for name in fitted if name not in found]}, but shares {known} with the "
                f"training data. Name its components {list(fitted)}, in any order."
            )
    return order_of(found, fitted)
