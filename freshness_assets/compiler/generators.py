"""The functions that make rows. A body returns an array of structs, whose fields are columns."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from freshness_assets.compiler.plan import Scalar
from freshness_assets.compiler.scalars.signatures import Accepted

Body = TypeVar("Body", bound=Callable[..., Scalar])


@dataclass(frozen=True)
class Generator:
    parameters: tuple[Accepted, ...]
    body: Callable[..., Scalar]
    family: str
    outer: bool
    """Whether an input row that makes no rows is kept, with NULLs."""


GENERATORS: dict[str, Generator] = {}


def generator(names: str, *accepted: Accepted) -> Callable[[Body], Body]:
    """Register the body under each name. One that ends in `_outer` keeps every input row."""

    def register(body: Body) -> Body:
        family = body.__module__.rpartition(".")[2]
        for name in names.split():
            GENERATORS[name] = Generator(accepted, body, family, name.endswith("_outer"))
        return body

    return register
