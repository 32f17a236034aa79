"""What every attack is, whatever it infers."""

from typing import ClassVar

from leaklab.access import Access
from leaklab.errors import UnmetNeedError
from leaklab.settings import Settings


class Attack(Settings):
    """
    An attack's options. Each kind of audit has its own subclass, which says how it runs.

    Attributes:
        needs: The access to the target without which it cannot run.
        fallback: The adversary that messages suggest for a target that offers less.
    """

    needs: ClassVar[Access] = Access.PROBABILITIES
    fallback: ClassVar[str | None] = None

    def check_access(self, offers: Access) -> None:
        """Raise `UnmetNeedError` unless the target offers all that this attack needs."""
        if missing := self.needs & ~offers:
            advice = f" Try adversary={self.fallback}." if self.fallback else ""
            raise UnmetNeedError(
                f"it needs {missing.describe()}, but this target offers only "
                f"{offers.describe()}.{advice}"
            )
