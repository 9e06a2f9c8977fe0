"""The error for a framework that is not installed."""

from importlib.util import find_spec


def require(extra: str, *modules: str) -> None:
    """Raise an ImportError that names the extra, unless all `modules` are installed."""
    for module in modules:
        if find_spec(module) is None:
            raise ModuleNotFoundError(
                f'{module} is not installed. Install the extra: "tsformer-plugins[{extra}]".',
                name=module,
            )
