import hashlib
import pickle

import numpy as np
import pytest

from leaklab.data.named.cifar import Cifar10, Cifar100
from leaklab.data.named.download import Source
from leaklab.data.named.face import Face
from leaklab.data.named.mnist import Mnist
from leaklab.data.named.news import News, post_body
from leaklab.data.named.purchase import Baskets, Purchase
from leaklab.errors import InputError
from tests.generated import write_tar


@pytest.mark.parametrize(
    ("kind", "shape", "classes"),
    [
        (Mnist, (60, 1, 28, 28), 10),
        (Cifar10, (80, 3, 32, 32), 3),
        (Face, (83, 1, 62, 47), 2),
        (News, (90, 201), 3),
        (Purchase, (300, 20), 100),
    ],
)
def test_a_local_copy_is_read_and_named_as_one(generated_data, kind, shape, classes):
    data = kind(path=generated_data).load(generated_data)
    assert (data.records.inputs.shape, len(data.records.classes)) == (shape, classes)
    assert "subset or altered copy" in data.name


@pytest.mark.parametrize(
    ("dataset", "shape", "classes"),
    [
        (Mnist, (70_000, 1, 28, 28), 10),
        (Cifar100, (12_000, 3, 32, 32), 100),
        (Face, (1867, 1, 62, 47), 19),
    ],
)
def test_real_images(real_data, dataset, shape, classes):
    data = dataset(path=real_data).load(real_data)
    assert (data.records.inputs.shape, len(data.records.classes)) == (shape, classes)
    assert ("subset" in data.name) == (dataset is not Mnist)


def test_a_post_loses_its_header_its_quotes_and_its_signature():
    post = "From: a\nSubject: b\n\nSam wrote:\n> why?\nBecause.\n\nAnd so on.\n-- \nA signature\n"
    assert post_body(post) == "Because.\n\nAnd so on."


def test_real_news_is_sparse_with_the_full_vocabulary(real_data):
    records = News(path=real_data).load(real_data).records
    assert (records.is_sparse, len(records), len(records.classes)) == (True, 18_846, 20)
    assert records.shape[0] > 100_000


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        (Cifar10, ("data_batch_1", "test_batch", "batches.meta")),
        (Cifar100, ("train", "test", "meta")),
    ],
)
def test_cifar_pickles_are_read_only_after_the_checksum(tmp_path, monkeypatch, kind, names):
    rows = np.random.default_rng(0).integers(256, size=(4, 3072), dtype=np.uint8)
    contents = [{"data": rows[i : i + 2], f"{kind.prefix}labels": [i // 2, 1]} for i in (0, 2)]
    contents.append({f"{kind.prefix}label_names": ["a", "b"]})
    path = tmp_path / "copy.tar.gz"
    write_tar(path, {f"../{n}": pickle.dumps(c) for n, c in zip(names, contents, strict=True)})
    with monkeypatch.context() as patch:
        patch.setattr(pickle, "load", lambda *_, **__: pytest.fail("unpickled"))
        with pytest.raises(InputError, match="could run code"):
            kind(path=path).load(tmp_path)
    checksum = "md5:" + hashlib.md5(path.read_bytes()).hexdigest()
    monkeypatch.setattr(kind, "sources", (Source("http://127.0.0.1:1/", checksum, path.name),))
    data = kind(path=path).load(tmp_path)
    assert (data.name, data.records.labels.tolist()) == (kind.folder, [0, 1, 1, 1])
    assert data.records.inputs[3, 1, 0, 2] * 255 == pytest.approx(rows[3, 1024 + 2])
    assert not (tmp_path.parent / names[0]).exists()


@pytest.mark.parametrize("classes", [2, 10, 50])
def test_purchase_labels_are_clusters(generated_data, classes):
    records = Purchase(path=generated_data, classes=classes).load(generated_data).records
    centres = np.stack([records.inputs[records.labels == c].mean(0) for c in range(classes)])
    distances = ((records.inputs[:, None] - centres) ** 2).sum(axis=2)
    assert (distances.argmin(axis=1) == records.labels).mean() > 0.98


def test_baskets_are_named_synthetic_and_never_stand_in_for_purchase(leaklab, tmp_path):
    assert "synthetic" in Baskets(rows=50, classes=2).load(tmp_path).name
    run = leaklab("dataset=purchase", "dataset.path=absent")
    assert (run.status, "dataset_purchase.tgz" in run.err) == (1, True)
