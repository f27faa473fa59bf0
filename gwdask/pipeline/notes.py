"""What a reader should know of a run."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from gwdask.cluster.progress import say
from gwdask.pipeline.search import Search, UnsuitedDataError


class Notes:
    """Each is said once, as it comes up."""

    def __init__(self) -> None:
        self.told: list[str] = []

    def tell(self, notes: Iterable[str]) -> None:
        for note in notes:
            if note not in self.told:
                self.told.append(note)
                say(note)

    @contextmanager
    def leaving_out(self, search: Search, has_another: bool) -> Iterator[None]:
        """Go on if the data do not suit this search, as long as the run `has_another`."""
        try:
            yield
        except UnsuitedDataError as error:
            if not has_another:
                raise
            self.tell([f"The {search.name} search is left out. {error}"])
