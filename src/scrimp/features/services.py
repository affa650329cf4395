"""What a feature is built from."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol, TypeVar, cast

from scrimp.core.linear import LinearModel
from scrimp.core.questions import Answer, Content, Judge, Question
from scrimp.core.settings import Settings
from scrimp.providers.prices import PriceBook
from scrimp.store.store import Store

T = TypeVar("T")


class FallibleJudge(Protocol):
    """A remote judge that says whether its last answers were real."""

    @property
    def fault(self) -> str: ...

    def ask(self, state: Content, questions: Mapping[str, Question]) -> Mapping[str, Answer]: ...


class Predictors(Protocol):
    """The models that are active now. The user may train or switch one while a proxy runs."""

    def risk(self, name: str, /) -> LinearModel:
        """Return the local model of the chance that hidden text or a hidden tool is needed."""

    def remotes(self, name: str, /) -> Iterator[tuple[str, FallibleJudge]]:
        """Yield the remote judges to try first, by name. Going on to the next says that one has failed."""

    def tier_judge(self, *, local_only: bool) -> Judge:
        """Return the judge of how much work a turn will take."""


@dataclass(frozen=True, kw_only=True)
class Services:
    """What features may use, under one snapshot of the settings."""

    store: Store
    settings: Settings
    prices: PriceBook
    predictors: Predictors
    connect_judge: Callable[[], Judge]  # to the judge's daemon, which the first question may start
    instances: dict[object, object]  # behind `shared`

    def shared(self, make: Callable[[], T]) -> T:
        """Return the one result of `make` that all launches of this engine share."""
        if make not in self.instances:
            self.instances[make] = make()
        return cast(T, self.instances[make])
