"""Declare a parameter once: its default, its check and its description."""

import inspect
import math
import textwrap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import MISSING, Field, dataclass, field, fields
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T")


@dataclass(frozen=True)
class Allowed:
    """The values that a parameter accepts, as a test and in words."""

    accepts: Callable[[Any], bool]
    words: str

    def __or__(self, other: "Allowed") -> "Allowed":
        return Allowed(
            lambda value: self.accepts(value) or other.accepts(value),
            f"{self.words} or {other.words}",
        )


def integer(low: int, high: int) -> Allowed:
    return Allowed(
        lambda v: isinstance(v, Integral) and not isinstance(v, bool) and low <= int(v) <= high,
        f"int from {low:,} to {high:,}",
    )


def one_of(*choices: object) -> Allowed:
    return Allowed(
        lambda v: isinstance(v, str | Integral) and v in choices,
        "{" + ", ".join(map(repr, choices)) + "}",
    )


def sequence_of(item: Allowed) -> Allowed:
    return Allowed(
        lambda v: isinstance(v, tuple | list) and all(map(item.accepts, v)),
        f"sequence of {item.words}",
    )


FLAG = Allowed(lambda v: isinstance(v, bool | np.bool_), "bool")
FRACTION = Allowed(lambda v: isinstance(v, Real) and 0 <= float(v) < 1, "float in [0, 1)")
POSITIVE = Allowed(lambda v: isinstance(v, Real) and 0 < float(v) < math.inf, "float above 0")
WIDTH = integer(1, 16_384)
DEPTH = integer(1, 64)


def parameter(default: Any, allowed: Allowed, description: str) -> Any:
    """A dataclass field. Where the default is None, None is always allowed."""
    if default is None:
        allowed |= Allowed(lambda value: value is None, "None")
    return field(default=default, metadata={"allowed": allowed, "description": description})


def required(allowed: Allowed, description: str) -> Any:
    return field(metadata={"allowed": allowed, "description": description})


def with_default(settings: type, name: str, default: Any) -> Any:
    """The field `name` of `settings`, with another default."""
    return field(default=default, metadata={f.name: f for f in fields(settings)}[name].metadata)


def built_in(value: Any) -> Any:
    """`value` in built-in types, since searches hand over numpy scalars and JSON gives lists."""
    if isinstance(value, tuple | list):
        return tuple(map(built_in, value))
    return value.item() if isinstance(value, np.generic) else value


def read(settings: type[T], values: Mapping[str, Any]) -> T:
    """Build `settings` from those of `values` that are its fields, and check each."""
    given = [f for f in fields(settings) if f.name in values]  # type: ignore[arg-type]
    for f in given:
        if not f.metadata["allowed"].accepts(values[f.name]):
            raise ValueError(
                f"{f.name}={values[f.name]!r} is not valid. Use: {f.metadata['allowed'].words}."
            )
    return settings(**{f.name: built_in(values[f.name]) for f in given})


def document(docstring: str | None, parameters: Iterable[Field], last: str = "") -> str:
    """Put a numpydoc parameter section ahead of the examples in `docstring`."""
    section = "Parameters\n----------\n"
    for f in parameters:
        default = "" if f.default is MISSING else f", default={f.default!r}"
        section += f"{f.name} : {f.metadata['allowed'].words}{default}\n"
        section += textwrap.indent(textwrap.fill(f.metadata["description"], 76), "    ") + "\n"
    summary, heading, examples = inspect.cleandoc(docstring or "").partition("Examples\n")
    return f"{summary.rstrip()}\n\n{section}{last}\n{heading}{examples}"
