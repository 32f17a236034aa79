"""Features in two dimensions, for drawing."""

import numpy as np
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE


def pca(features: np.ndarray) -> np.ndarray:
    """The first two principal components."""
    return (
        PCA(2, svd_solver="full")
        .set_output(transform="default")
        .fit_transform(_at_least_two(features))
    )


def tsne(features: np.ndarray) -> np.ndarray:
    """A t-SNE embedding in two dimensions, which is the same every time."""
    perplexity = min(30, (len(features) - 1) / 3)
    model = TSNE(perplexity=perplexity, max_iter=400, init="random", random_state=0)
    return model.set_output(transform="default").fit_transform(_at_least_two(features))


def _at_least_two(features: np.ndarray) -> np.ndarray:
    return np.pad(features, [(0, 0), (0, max(0, 2 - features.shape[1]))])
