"""A network that is trained on images: from a folder of files, and from a torch Dataset."""

import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from sklearn.metrics import roc_auc_score
from torch.utils.data import DataLoader, Subset, TensorDataset

import leaklab
from leaklab.data import UserFile
from leaklab.errors import LeaklabError
from tests.setups import images
from tests.setups.images import Pictures, SmallCnn, augmented, normalised, train_on_dataset

TRAIN, TEST = range(90), range(90, 180)
SETTINGS = {"shadows.count": 8, "adversary": "[loss,lira]"}


@pytest.fixture(scope="module")
def module():
    torch.manual_seed(0)
    return train_on_dataset(SmallCnn(), Pictures(TRAIN, augmented))


def assert_it_is_audited_as_it_is(result, module):
    inputs, labels = next(iter(DataLoader(Pictures([*TRAIN, *TEST], normalised), 1000)))
    logits, is_member = module(inputs).detach().double(), np.arange(180) < 90
    losses = torch.nn.functional.cross_entropy(logits, labels, reduction="none")
    accuracy = (logits.argmax(1) == labels)[is_member].double().mean()
    assert result["target"]["train_accuracy"] == pytest.approx(float(accuracy))
    auc = roc_auc_score(is_member, -losses)
    assert result["attacks"]["loss"]["auc"] == pytest.approx(auc, abs=1e-3)
    assert result["assessment"]["checks"]["resemblance"]["passed"]
    assert result["attacks"]["lira"]["auc_low"] > 0.6


def test_from_a_folder_for_each_class(module, leaklab):
    images.write_folder("train", TRAIN)
    images.write_folder("test", TEST)
    Path("train/owl/._0.png").write_bytes(b"what macOS leaves")
    Path("train/owl/Thumbs.db").write_bytes(b"what Windows leaves")
    torch.save(module.state_dict(), "m.pt")
    home = images.__name__
    run = leaklab(
        *("dataset=file", "dataset.path=train", "dataset.test_path=test"),
        *(f"dataset.transform={home}.normalised", "target=file", "target.path=m.pt"),
        *(f"target.module={home}.SmallCnn", f"target.train_function={home}.train_on_tensors"),
        *(f"{key}={value}" for key, value in SETTINGS.items()),
    )
    assert_it_is_audited_as_it_is(run.result, module)
    assert run.scores.set_index("id").loc[
        ["train/10/0.png", "test/owl/92.png"], "is_member"
    ].tolist() == [1, 0]


def test_from_two_datasets_whose_transforms_differ(module):
    seen = []

    def train(fresh, dataset):
        seen.append(dataset)
        return train_on_dataset(fresh, dataset)

    train_set, test_set = Pictures(TRAIN, augmented), Pictures(TEST, normalised)
    report = leaklab.audit(
        module, train_set, test=test_set, train_function=train, settings=SETTINGS
    )
    assert_it_is_audited_as_it_is(report.result, module)
    assert {(type(subset), len(subset)) for subset in seen} == {(Subset, 90)}
    held_out = next(place for place, item in enumerate(seen[0].indices) if item >= 90)
    draws = {seen[0][held_out][0].numpy().tobytes() for _ in range(30)}
    assert (len(draws), train_set.transform, test_set.transform) == (2, augmented, normalised)


@pytest.mark.parametrize(
    "how",
    [
        {"train_function": lambda model, dataset, labels: train_on_dataset(model, dataset, 2)},
        {"train_function": lambda dataset, labels: train_on_dataset(SmallCnn(), dataset, 2)},
        {"train_function": lambda dataset: train_on_dataset(SmallCnn(), dataset, 2)},
        {"settings": {"target.training": {"epochs": 2, "batch_size": 30, "lr": 0.03}}},
    ],
)
def test_from_one_dataset_with_random_transforms(how):
    everything, is_member = Pictures(range(180), augmented), np.arange(180) < 90
    torch.manual_seed(0)
    module = train_on_dataset(SmallCnn(), Subset(everything, TRAIN), 2)
    how = how | {"settings": SETTINGS | how.get("settings", {})}
    result = leaklab.audit(module, everything, member=is_member, **how).result
    assert result["assessment"]["checks"]["resemblance"]["passed"]
    assert "same one draw" in result["data"]["notes"][0]


def test_ten_times_the_items_are_not_held_in_memory():
    """Torch's own memory is not traced, so the items are NumPy's, and count while they live."""

    def peak(count):
        pictures = Pictures(range(count), lambda image: np.float32(image).transpose(2, 0, 1), 64)
        tracemalloc.start()
        data = leaklab.data.InMemoryTable(data=pictures, member=np.arange(count) % 2).load(Path())
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert data.records.input_bytes == count * 3 * 8 * 8 * 4
        return most

    assert peak(4000) < 2 * peak(400)


def test_augmentation_of_the_members_alone_is_refused(module):
    inputs, labels = next(iter(DataLoader(Pictures(range(180), normalised), 1000)))
    members, others = (
        images.Flipping(inputs[:90], labels[:90]),
        TensorDataset(inputs[90:], labels[90:]),
    )
    with pytest.raises(LeaklabError, match="Only one of the two Datasets has random transforms"):
        leaklab.audit(module, members, test=others, train_function=train_on_dataset)


@pytest.mark.parametrize(
    ("mode", "ending", "channels"),
    [("RGB", "PNG", 3), ("RGBA", "png", 3), ("RGB", "bmp", 3), ("RGB", "tiff", 3), ("L", "png", 1)],
)
def test_images_are_read_as_torchvision_reads_them(mode, ending, channels):
    for number, name in enumerate(["a", "b", "a", "b"]):
        Path("pictures", name).mkdir(parents=True, exist_ok=True)
        images.picture(number)[0].convert(mode).save(f"pictures/{name}/{number}.{ending}")
    cells = UserFile(path="pictures").load(Path()).raw_features.cells
    first = images.picture(0)[0].convert("RGB" if channels == 3 else "L")
    assert cells.shape == (4, channels, 12, 12)
    np.testing.assert_allclose(cells[0], np.atleast_3d(first).transpose(2, 0, 1) / 255, rtol=1e-6)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: Image.new("RGB", (5, 5)).save(path), "must be of one size"),
        (lambda path: path.write_bytes(path.read_bytes()[:60]), "damaged"),
    ],
)
def test_an_odd_image_is_named(spoil, message):
    images.write_folder("pictures", range(6))
    spoil(Path("pictures/owl/5.png"))
    with pytest.raises(LeaklabError, match=f"5.png.*{message}") as refusal:
        UserFile(path="pictures").load(Path())
    assert "5.png" not in refusal.value.shareable
