"""WikiText-2 (Merity et al., 2016), as blocks of words."""

from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import Field

from leaklab.data.named.download import Source
from leaklab.data.named.downloadable import DownloadableDataset
from leaklab.data.records import Records
from leaklab.data.tasks import LanguageModelling
from leaklab.data.text import numbered_words

_HOME = (
    "https://raw.githubusercontent.com/pytorch/examples/main/word_language_model/data/wikitext-2/"
)


class WikiText(DownloadableDataset):
    """
    A fixed random sample of the blocks of the validation and test splits. They do not overlap.

    Words are numbered by frequency in all that text, and the rarest share the last number.
    """

    blocks: int = Field(2000, ge=4)
    length: int = Field(128, ge=2, le=1024)
    vocabulary: int = Field(8000, ge=2, le=100_000)

    folder = "wikitext2"
    sources = (
        Source(
            _HOME + "valid.txt",
            "sha256:f0737ed31fc1329026e95cb8b98e19c2a182c39c240ab909dc31abf2f8af58e8",
            "wiki.valid.tokens",
        ),
        Source(
            _HOME + "test.txt",
            "sha256:d790b833ef8cf03a90db7bf1271b7520b83c45ce07ba3c1a9699df81e239eca0",
            "wiki.test.tokens",
        ),
    )

    @property
    def title(self) -> str:
        return f"wikitext2 (up to {self.blocks:,} blocks of its validation and test splits)"

    def read(self, files: list[Path]) -> Records:
        words = pd.Series(" ".join(file.read_text("utf-8") for file in files).split())
        tokens, vocabulary = numbered_words(words, self.vocabulary)
        blocks = tokens[: len(tokens) // self.length * self.length].reshape(-1, self.length)
        ids = np.sort(np.random.default_rng(0).permutation(len(blocks))[: self.blocks])
        return Records(ids, blocks[ids], np.zeros_like(ids), vocabulary, task=LanguageModelling())
