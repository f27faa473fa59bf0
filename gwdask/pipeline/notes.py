"""What a reader should know of a run."""

from collections.abc import Iterable

from gwdask.cluster.progress import say


class Notes:
    """Each is said once, as it comes up."""

    def __init__(self) -> None:
        self.told: list[str] = []

    def tell(self, notes: Iterable[str]) -> None:
        for note in notes:
            if note not in self.told:
                self.told.append(note)
                say(note)

    def leave_out(self, search: str, reason: Exception) -> None:
        """Tell why the run goes on without this search."""
        self.tell([f"The {search} search is left out. {reason}"])
