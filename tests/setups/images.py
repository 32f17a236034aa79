"""Synthetic images, and a small network with batch norm that is trained with augmentation."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import nn
from torch.utils.data import DataLoader, Dataset, TensorDataset

CLASSES = ("10", "2", "owl")
"""In the order of torchvision's numbers, which is not that of the numbers in their names."""


def picture(number, side=12):
    """Noise that is a little brighter in its class's colour, and its class."""
    pixels = np.random.default_rng(number).integers(0, 220, (side, side, 3))
    pixels[..., number % 3] += 6
    return Image.fromarray(pixels.astype(np.uint8)), number % 3


def write_folder(folder, numbers):
    for number in numbers:
        image, label = picture(number)
        Path(folder, CLASSES[label]).mkdir(parents=True, exist_ok=True)
        image.save(Path(folder, CLASSES[label], f"{number}.png"))


def to_tensor(image):
    return torch.tensor(np.asarray(image)).permute(2, 0, 1) / 255


def normalised(image):
    return (to_tensor(image) - 0.45) / 0.25


def augmented(image):
    tensor = normalised(image)
    return tensor.flip(2) if torch.rand(()) < 0.5 else tensor


class Pictures(Dataset):
    """Makes each image when it is asked for, like a Dataset that reads files."""

    def __init__(self, numbers, transform, side=12):
        self.numbers, self.transform, self.side = numbers, transform, side

    def __len__(self):
        return len(self.numbers)

    def __getitem__(self, place):
        image, label = picture(self.numbers[place], self.side)
        return self.transform(image), label


class SmallCnn(nn.Sequential):
    def __init__(self):
        features = nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.ReLU(), nn.AdaptiveAvgPool2d(5)
        super().__init__(*features, nn.Flatten(), nn.Linear(200, 3))


def train_on_dataset(module, dataset, epochs=12):
    optimizer = torch.optim.Adam(module.parameters(), 0.03)
    for _ in range(epochs):
        for inputs, labels in DataLoader(dataset, 30, shuffle=True):
            optimizer.zero_grad()
            nn.functional.cross_entropy(module(inputs), labels).backward()
            optimizer.step()
    return module.eval()


class Flipping(TensorDataset):
    def __getitem__(self, place):
        image, label = super().__getitem__(place)
        return image.flip(2) if torch.rand(()) < 0.5 else image, label


def train_on_tensors(module, inputs, labels):
    return train_on_dataset(module, Flipping(inputs, labels))
