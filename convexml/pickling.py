"""Pickles that name a class by its public path, so that files can move under saved models."""

import inspect
import pkgutil
from typing import Any, ClassVar, SupportsIndex


class PublicName:
    """Stands for a class or a function in a pickle, and is loaded as it."""

    def __init__(self, path: str) -> None:
        self.path = path

    def __call__(self, *arguments: Any) -> Any:
        return pkgutil.resolve_name(self.path)(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (self.path,)


class PickledByPublicName:
    """Saves an object as a call of its public class, followed by its attributes.

    Loading runs the constructor, so a parameter added later takes its default in an older pickle.
    Each required parameter must be kept in an attribute of the same name.
    """

    _public_module: ClassVar[str] = "convexml"

    def __reduce_ex__(self, protocol: SupportsIndex) -> str | tuple[Any, ...]:
        cls = type(self)
        if getattr(pkgutil.resolve_name(self._public_module), cls.__name__, None) is not cls:
            return super().__reduce_ex__(protocol)  # a user's subclass
        parameters = inspect.signature(cls).parameters.values()
        required = tuple(getattr(self, p.name) for p in parameters if p.default is p.empty)
        return PublicName(f"{self._public_module}:{cls.__name__}"), required, dict(vars(self))
