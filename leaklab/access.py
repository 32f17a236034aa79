"""The threat model as data: what a target offers, and what an attack needs of it."""

from enum import Flag, auto


class Access(Flag):
    """Kinds of access to a model. They combine with `|`."""

    LABELS = auto()
    PROBABILITIES = auto()
    LOSSES = auto()
    NEW_INPUTS = auto()
    WEIGHTS = auto()
    FILE = auto()
    TOKEN_LOSSES = auto()
    BASE_MODEL = auto()

    def describe(self) -> str:
        """The kinds as words, such as `labels and new inputs`."""
        *most, last = (str(part.name).lower().replace("_", " ") for part in self)
        return " and ".join(filter(None, [", ".join(most), last]))
