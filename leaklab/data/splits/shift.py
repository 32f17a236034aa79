"""Altered or foreign non-members, which show how a difference in the data passes for leakage."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from leaklab.data.dataset import Data, Dataset
from leaklab.data.records import Records
from leaklab.data.splits.membership import Split
from leaklab.errors import SettingError
from leaklab.hashing import stream
from leaklab.settings import Choice, Settings

_OFFSET = 3
_CROP = 4


class Shift(Settings):
    """
    The `shift.*` settings: a change to the inputs of the non-members.

    `strength` scales each of these:

    - `noise`: each feature's own deviation as Gaussian noise, or a tenth of the tokens replaced;
    - `far`: an offset of three deviations; `near`: the same, but a quarter of it for half of them;
    - `augmented`: a flip, a roll of up to 4 pixels, and a change of brightness and contrast.

    `interpolated` averages two non-members, and `foreign` takes inputs from `dataset`.
    """

    kind: Literal["none", "noise", "far", "near", "augmented", "interpolated", "foreign"] = "none"
    strength: float = Field(1.0, gt=0, le=10)
    dataset: Annotated[Dataset | None, Choice("dataset", Dataset)] = None

    def apply(self, data: Data, split: Split, data_dir: Path, seed: int) -> tuple[Data, Split]:
        """The data, renamed to say that it is shifted, and the split with the changed inputs."""
        if self.kind == "none":
            return data, split
        records, rows = split.records, np.flatnonzero(~split.is_member)
        self._check(records)
        inputs = records.inputs.copy()
        inputs[rows] = self._shifted(records[rows], data_dir, stream(seed, "shift"))
        note = f"The non-members are shifted ({self.kind}), so no figure here measures privacy."
        named = replace(data, name=f"{data.name}, shifted: {self.kind}", notes=(*data.notes, note))
        return named, replace(split, records=replace(records, inputs=inputs))

    def _check(self, records: Records) -> None:
        unfit = records.is_sparse or records.raw is not None
        unfit |= records.task.shifts is not None and self.kind not in records.task.shifts
        if unfit or (self.kind == "augmented" and len(records.shape) != 3):
            raise SettingError(
                f"shift.kind={self.kind} does not fit these inputs. `augmented` needs images, text "
                "takes only `noise`, and sparse or raw inputs take none."
            )

    def _shifted(self, records: Records, data_dir: Path, rng: np.random.Generator) -> np.ndarray:
        inputs, count = records.inputs, len(records)
        if self.kind == "noise":
            return records.task.with_noise(records, self.strength, rng)
        if self.kind == "interpolated":
            return (inputs + np.roll(inputs, 1, axis=0)) / 2
        if self.kind == "foreign":
            foreign = self.dataset.load(data_dir).records if self.dataset else None
            if foreign is None or foreign.shape != records.shape or len(foreign) < count:
                raise SettingError(
                    f"shift.dataset.name must name a set with {count:,} inputs shaped "
                    f"{records.shape}. For CIFAR, use svhn."
                )
            return foreign.inputs[rng.permutation(len(foreign))[:count]]
        if self.kind == "augmented":
            return np.stack([self._augmented(image, rng) for image in inputs])
        scale = self.strength * np.nanstd(inputs, axis=0)
        reach = np.where((self.kind == "near") & (np.arange(count) % 2 == 0), _OFFSET / 4, _OFFSET)
        return inputs + np.multiply.outer(reach, scale)

    def _augmented(self, image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        moved = np.roll(image[..., ::-1], rng.integers(-_CROP, _CROP + 1, 2), axis=(1, 2))
        brightness, contrast = np.exp(self.strength * rng.uniform(-0.5, 0.5, 2))
        return np.clip(brightness * (moved.mean() + contrast * (moved - moved.mean())), 0, 1)
