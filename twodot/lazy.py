"""Letting a part name its public functions without importing their libraries."""

from collections.abc import Callable, Mapping
from importlib import import_module


def load_on_use(package: str, homes: Mapping[str, str]) -> Callable[[str], object]:
    """A `__getattr__` for `package`, which takes each name from its module in `homes`."""

    def load(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(homes[name], package), name)

    return load
