"""From a table's columns to float64 arrays, matched by name."""

import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..limits import MAX_CATEGORIES, MAX_ONE_HOT_VALUES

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


def refuse_numbers_as_text(column: pd.Series, where: str) -> None:
    """Refuse a column of numbers that a few words, or quotes, would turn into categories.

    Whole numbers that are all text, such as postcodes, are labels.
    """
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind != "O":
        return
    distinct = column.dropna().drop_duplicates().astype(object)
    parsed = pd.to_numeric(distinct, errors="coerce").astype(float)
    words = distinct[parsed.isna().to_numpy()].tolist()
    if len(distinct) > 2 * len(words) and (words or (parsed % 1).any()):
        text = words or [value for value in distinct if isinstance(value, str)]
        raise ValueError(
            f"Column {column.name!r} of {where} holds numbers, but also text such as {text[:3]}. "
            "Convert it with pd.to_numeric(..., errors='coerce'), which makes words missing "
            "values, or with .astype('category') if the numbers are labels."
        )


def numbers(frame: pd.DataFrame, where: str) -> np.ndarray:
    """The columns of `frame` as [column, row]."""
    for position, (name, dtype) in enumerate(frame.dtypes.items()):
        if (
            dtype.kind not in "fiub"
            and pd.api.types.infer_dtype(frame.iloc[:, position]) not in NUMBERS
        ):
            refuse_numbers_as_text(frame.iloc[:, position], where)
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


def warn_about(name: Hashable, problem: str) -> None:
    warnings.warn(f"Column {name!r} of X {problem}", stacklevel=2)


@dataclass(frozen=True)
class Columns:
    """The columns that a model was fitted on. Empty where its data came without names."""

    targets: tuple[Hashable, ...] = ()
    past: tuple[Hashable, ...] = ()
    future: tuple[Hashable, ...] = ()
    categories: dict[Hashable, tuple] = field(default_factory=dict)  # of one-hot covariates
    static: tuple[Hashable, ...] = ()
    # The numeric covariates that kept one value in training, and any that had none (NaN).
    constants: dict[Hashable, float] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        y: pd.DataFrame,
        X: pd.DataFrame | None,
        past: Sequence[Hashable],
        static: Sequence[Hashable] = (),
    ) -> "Columns":
        """`X` holds only the training rows, so later categories cannot shape the model."""
        X = pd.DataFrame() if X is None else X
        names = X.columns.tolist()
        match(names, names, "X")
        for parameter, given in (("past_covariates", past), ("static_covariates", static)):
            if unknown := [name for name in given if name not in names]:
                raise ValueError(
                    f"{parameter} names {unknown}, but the columns of X are {names}. "
                    f"Pass X with these columns, or correct {parameter}."
                )
        if both := [name for name in static if name in past]:
            raise ValueError(
                f"past_covariates and static_covariates both name {both}. Keep each column in one."
            )
        categories, constants = {}, {}
        for name, column in X.items():
            if column.isna().all():
                constants[name] = np.nan
                warn_about(
                    name,
                    "has no value at the time stamps of y, so the model cannot learn from it. "
                    "Check the index of X, or drop the column.",
                )
            if pd.api.types.infer_dtype(column) in LABELS:
                refuse_numbers_as_text(column, "X")
                categories[name] = tuple(sorted(column.dropna().unique().tolist(), key=str))
                if len(categories[name]) > MAX_CATEGORIES:
                    raise ValueError(
                        f"Column {name!r} of X has {len(categories[name]):,} categories, past the "
                        f"limit of {MAX_CATEGORIES:,}. Group them, make it numeric, or drop it."
                    )
            elif name not in constants:
                values = numbers(column.to_frame(), "X")
                if np.nanmin(values) == np.nanmax(values):
                    constants[name] = float(np.nanmin(values))
        return cls(
            tuple(y.columns.tolist()),
            tuple(name for name in names if name in past),
            tuple(name for name in names if name not in past and name not in static),
            categories,
            tuple(name for name in names if name in static),
            constants,
        )

    @property
    def covariates(self) -> tuple[Hashable, ...]:
        return self.past + self.future

    @property
    def of_static(self) -> "Columns":
        """Columns whose methods read the static covariates, as these read the past ones."""
        return replace(self, past=self.static, future=(), static=())

    def width(self, names: Sequence[Hashable]) -> int:
        return sum(len(self.categories.get(name, (None,))) for name in names)

    def target_values(self, y: pd.DataFrame) -> np.ndarray:
        """[target, row]."""
        match(y.columns.tolist(), self.targets, "y")
        return numbers(y, "y")[order_of(y.columns.tolist(), self.targets)]

    def covariate_values(self, X: pd.DataFrame) -> np.ndarray:
        """[covariate, row]. A category is its number from 1, or 0 if it is unseen. Past covariates
        may be left out, and are then NaN."""
        found = X.columns.tolist()
        match(found, self.covariates, "X", optional=self.past)
        place = {name: i for i, name in enumerate(self.covariates)}
        values = np.full((len(place), len(X)), np.nan)
        numeric = [i for i, name in enumerate(found) if name not in self.categories]
        table = X if len(numeric) == len(found) else X.iloc[:, numeric]
        values[[place[found[i]] for i in numeric]] = numbers(table, "X")
        for i, name in enumerate(found):
            if name in self.categories:
                codes, labels = X.iloc[:, i].array.factorize()
                known = {label: n for n, label in enumerate(self.categories[name], 1)}
                # A missing label has the code -1.
                values[place[name]] = np.array([*(known.get(x, 0) for x in labels), np.nan])[codes]
        return values

    def unfamiliar(self, values: np.ndarray) -> np.ndarray:
        """Which of the `covariate_values` training has taught nothing about."""
        result = np.zeros(values.shape, bool)
        for i, name in enumerate(self.covariates):
            if name in self.constants:
                result[i] = np.abs(values[i] - self.constants[name]) > 0
            elif name in self.categories:
                result[i] = values[i] == 0
        return result

    def warn_unfamiliar(self, name: Hashable, given: pd.Series) -> None:
        examples = given.drop_duplicates().tolist()[:3]
        if name in self.categories:
            problem = f"has categories that training lacked, such as {examples}"
        else:
            problem = f"was always {self.constants[name]:g} in training, but now has {examples}"
        warn_about(name, f"{problem}. Their effect is unknown until you fit on data with them.")

    def one_hot(self, values: np.ndarray) -> np.ndarray:
        """`covariate_values` as the model reads them: a row of 0 and 1 for each category."""
        labelled = [name for name in self.covariates if name in self.categories]
        if not labelled:
            return values
        n_categories, n_rows = self.width(labelled), values.shape[1]
        if n_categories * n_rows > MAX_ONE_HOT_VALUES:
            raise ValueError(
                f"The {n_categories:,} categories of column(s) {labelled} over "
                f"{n_rows:,} rows are past the limit of {MAX_ONE_HOT_VALUES:,} values. "
                "Group the categories, or make the columns numeric."
            )
        result = np.empty((self.width(self.covariates), n_rows))
        blocks = np.split(result, np.cumsum([self.width([name]) for name in self.covariates]))
        for name, column, block in zip(self.covariates, values, blocks[:-1], strict=True):
            if name in self.categories:
                block[:] = column == np.arange(1, len(block) + 1)[:, None]
                block[:, np.isnan(column)] = np.nan
            else:
                block[0] = column
        return result
