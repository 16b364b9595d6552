"""The public name of a class."""

from collections.abc import Callable
from typing import TypeVar

Class = TypeVar("Class", bound=type)


def public(module: str) -> Callable[[Class], Class]:
    """Make a class print and pickle as a member of a public module, so that pickles survive when its file moves."""

    def rename(cls: Class) -> Class:
        cls.__module__ = module
        return cls

    return rename
