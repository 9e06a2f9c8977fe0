"""From a table's columns to float64 arrays, matched by name."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ..limits import MAX_CATEGORIES

NUMBERS = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}
LABELS = {"string", "categorical", "mixed", "mixed-integer", "bytes"}


def refuse_infinite(values: np.ndarray, names: Sequence[Hashable], where: str) -> None:
    """`values` is [column, row]."""
    infinite = np.isinf(values).any(1)
    if infinite.any():
        raise ValueError(
            f"Column {names[infinite.argmax()]!r} of {where} has an infinite value. "
            "Replace it with NaN to have it treated as missing."
        )


def refuse_unobserved(
    values: np.ndarray, series: np.ndarray, names: Sequence[Hashable], where: Callable[[int], str]
) -> None:
    """`values` is [column, row], `series` is [row], and `where` names a series."""
    for name, column in zip(names, values, strict=True):
        counts = np.bincount(series, ~np.isnan(column))
        if not counts.all():
            raise ValueError(
                f"Target column {name!r}{where(int(counts.argmin()))} has no observation. "
                "Drop it, or give it at least one value."
            )


def numbers(frame: pd.DataFrame, where: str) -> np.ndarray:
    """The columns of `frame` as [column, row]."""
    for position, (name, dtype) in enumerate(frame.dtypes.items()):
        if (
            dtype.kind not in "fiub"
            and pd.api.types.infer_dtype(frame.iloc[:, position]) not in NUMBERS
        ):
            raise TypeError(
                f"Column {name!r} of {where} holds {dtype} values, which are not numbers. "
                "Convert it, for example with pd.to_numeric, or drop it."
            )
    if any(dtype.kind == "O" for dtype in frame.dtypes):
        frame = frame.where(frame.notna(), np.nan)
    values = frame.to_numpy(np.float64, na_value=np.nan).T.copy()
    refuse_infinite(values, frame.columns, where)
    return values


def match(
    found: Sequence[Hashable], expected: Sequence[Hashable], where: str, optional: Sequence = ()
) -> None:
    """Refuse a repeated, an extra or a missing column."""
    names = set(found)
    if len(names) < len(found):
        repeated = pd.Index(found)[pd.Index(found).duplicated()][0]
        raise ValueError(f"Column {repeated!r} appears twice in {where}. Rename or drop one.")
    known = set(expected)
    extra = [name for name in found if name not in known]
    missing = [name for name in expected if name not in names and name not in optional]
    if extra or missing:
        problems = [
            f"{kind} column(s) {n}" for kind, n in (("missing", missing), ("extra", extra)) if n
        ]
        raise ValueError(
            f"{where} has {' and '.join(problems)}. Pass the columns that the model was "
            f"fitted on, in any order: {list(expected)}."
        )


def order_of(found: Sequence[Hashable], expected: Sequence[Hashable]) -> list[int] | slice:
    """The index that puts columns `found` in the `expected` order. Other names keep theirs."""
    if len(expected) < 2 or len(found) != len(expected):
        return slice(None)
    position = {name: i for i, name in enumerate(found)}
    if tuple(position) == tuple(expected) or position.keys() != set(expected):
        return slice(None)
    return [position[name] for name in expected]


@dataclass(frozen=True)
class Columns:
    """The columns that a model was fitted on. Empty where its data came without names."""

    targets: tuple[Hashable, ...] = ()
    past: tuple[Hashable, ...] = ()
    future: tuple[Hashable, ...] = ()
    categories: dict[Hashable, tuple] = field(default_factory=dict)  # of one-hot covariates
    static: tuple[Hashable, ...] = ()

    @classmethod
    def of(cls, y: pd.DataFrame, X: pd.DataFrame | None, past: Sequence[Hashable]) -> "Columns":
        """`X` holds only the training rows, so later categories cannot shape the model."""
        X = pd.DataFrame() if X is None else X
        names = X.columns.tolist()
        match(names, names, "X")
        if unknown := [name for name in past if name not in names]:
            raise ValueError(
                f"past_covariates names {unknown}, but the columns of X are {names}. "
                "Pass X with these columns, or correct past_covariates."
            )
        categories = {}
        for name, column in X.items():
            if pd.api.types.infer_dtype(column) in LABELS:
                categories[name] = tuple(sorted(column.dropna().unique().tolist(), key=str))
                if len(categories[name]) > MAX_CATEGORIES:
                    raise ValueError(
                        f"Column {name!r} of X has {len(categories[name]):,} categories, past the "
                        f"limit of {MAX_CATEGORIES:,}. Group them, make it numeric, or drop it."
                    )
        return cls(
            tuple(y.columns.tolist()),
            tuple(name for name in names if name in past),
            tuple(name for name in names if name not in past),
            categories,
        )

    def width(self, names: Sequence[Hashable]) -> int:
        return sum(len(self.categories.get(name, (None,))) for name in names)

    def target_values(self, y: pd.DataFrame) -> np.ndarray:
        """[target, row]."""
        match(y.columns.tolist(), self.targets, "y")
        return numbers(y, "y")[order_of(y.columns.tolist(), self.targets)]

    def covariate_values(self, X: pd.DataFrame) -> np.ndarray:
        """[past + future, row]. Past covariates may be left out, and are then missing."""
        names = self.past + self.future
        match(X.columns.tolist(), names, "X", optional=self.past)
        position = {name: i for i, name in enumerate(X.columns)}
        blocks = [np.empty((0, len(X)))]
        for name in names:
            if name not in position:
                blocks.append(np.full((self.width([name]), len(X)), np.nan))
            elif name in self.categories:
                column = X.iloc[:, position[name]].astype(object)
                known = pd.Index(self.categories[name], dtype=object)
                hot = known.get_indexer(column) == np.arange(len(known))[:, None]
                blocks.append(np.where(column.isna(), np.nan, hot))
            else:
                blocks.append(numbers(X.iloc[:, [position[name]]], "X"))
        return np.concatenate(blocks)
