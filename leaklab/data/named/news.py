"""20 Newsgroups (Lang, 1995), as sparse TF-IDF over the full vocabulary."""

import tarfile
from pathlib import Path, PurePosixPath

import numpy as np
from scipy import sparse
from sklearn.datasets import _twenty_newsgroups as newsgroups
from sklearn.feature_extraction.text import TfidfVectorizer

from leaklab.data.named.download import Source
from leaklab.data.named.downloadable import DownloadableDataset
from leaklab.data.records import Records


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
                    body = newsgroups.strip_newsgroup_header(file.read().decode("latin-1"))
                    body = newsgroups.strip_newsgroup_footer(body)
                    posts[path] = newsgroups.strip_newsgroup_quoting(body)
        paths = sorted(posts)
        classes, labels = np.unique([path.parent.name for path in paths], return_inverse=True)
        weights = TfidfVectorizer(dtype=np.float32).fit_transform(posts[path] for path in paths)
        inputs = sparse.csr_array(weights).sorted_indices()
        return Records(np.arange(len(paths)), inputs, labels, tuple(classes.tolist()))
