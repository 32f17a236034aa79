"""What a model predicts. A task owns its labels, its loss, its outputs and its utility."""

from leaklab.data.tasks.base import Signals, Task
from leaklab.data.tasks.classification import Classification, ClassificationSignals
from leaklab.data.tasks.language import LanguageModelling
from leaklab.data.tasks.regression import Regression

__all__ = [
    "Classification",
    "ClassificationSignals",
    "LanguageModelling",
    "Regression",
    "Signals",
    "Task",
]
