"""20 Newsgroups (Lang, 1995), as sparse TF-IDF over the full vocabulary."""

import tarfile
from pathlib import Path, PurePosixPath

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from leaklab.data.named.download import Source
from leaklab.data.named.downloadable import DownloadableDataset
from leaklab.data.records import Records

_QUOTE_STARTS = (">", "|", "In article", "Quoted from")
_ATTRIBUTIONS = ("writes in", "writes:", "wrote:", "says:", "said:")


def post_body(post: str) -> str:
    """A post without its header, its last block (often a signature) and its quoted lines."""
    body = post.partition("\n\n")[2]
    lines = body.strip().split("\n")
    dividers = [place for place, line in enumerate(lines) if place and not line.strip().strip("-")]
    lines = lines[: dividers[-1]] if dividers else body.split("\n")
    return "\n".join(line for line in lines if not _is_quoted(line))


def _is_quoted(line: str) -> bool:
    return line.startswith(_QUOTE_STARTS) or any(words in line for words in _ATTRIBUTIONS)


class News(DownloadableDataset):
    """20 Newsgroups: training and test posts together, without headers, footers and quotes."""

    folder = "20newsgroups"
    sources = (
        Source(
            "https://ndownloader.figshare.com/files/5975967",
            "sha256:8f1b2514ca22a5ade8fbb9cfa5727df95fa587f4c87b786e15c759fa66d95610",
            "20news-bydate.tar.gz",
        ),
    )

    @property
    def title(self) -> str:
        return "news"

    def read(self, files: list[Path]) -> Records:
        posts = {}
        with tarfile.open(files[0]) as tar:
            for member in tar:
                path = PurePosixPath(member.name)
                if member.isfile() and path.name.isdigit() and (file := tar.extractfile(member)):
                    posts[path] = post_body(file.read().decode("latin-1"))
        paths = sorted(posts)
        classes, labels = np.unique([path.parent.name for path in paths], return_inverse=True)
        weights = TfidfVectorizer(dtype=np.float32).fit_transform(posts[path] for path in paths)
        inputs = sparse.csr_array(weights).sorted_indices()
        return Records(np.arange(len(paths)), inputs, labels, tuple(classes.tolist()))
