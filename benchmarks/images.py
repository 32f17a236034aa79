"""
The audit of a small CNN from a torch Dataset, by its number of images, as a whole process.

    python benchmarks/images.py [IMAGES …]

The images are synthetic, 3×64×64 in float32, and made when they are asked for. The network has
batch norm, and trains for one epoch with random flips.
"""

import sys
import tempfile

from processes import timed

AUDIT = """
import sys, torch, leaklab
from torch import nn

class Images(torch.utils.data.Dataset):
    def __init__(self, numbers, transform):
        self.numbers, self.transform = numbers, transform

    def __len__(self):
        return len(self.numbers)

    def __getitem__(self, place):
        number = self.numbers[place]
        image = torch.rand(3, 64, 64, generator=torch.Generator().manual_seed(number))
        image[number % 3] += 0.01
        return self.transform(image), number % 3

def train(module, dataset):
    optimizer = torch.optim.Adam(module.parameters(), 0.01)
    for inputs, labels in torch.utils.data.DataLoader(dataset, 32, shuffle=True):
        optimizer.zero_grad()
        nn.functional.cross_entropy(module(inputs), labels).backward()
        optimizer.step()
    return module

count = int(sys.argv[1])
flip = lambda image: image.flip(2) if torch.rand(()) < 0.5 else image
members = Images(range(count // 2), flip)
others = Images(range(count // 2, count), lambda image: image)
layers = nn.Conv2d(3, 8, 4, 4), nn.BatchNorm2d(8), nn.ReLU(), nn.Flatten(), nn.Linear(2048, 3)
module = train(nn.Sequential(*layers), members)
settings = {"cache_dir": "cache"}
print(leaklab.audit(module, members, test=others, train_function=train, settings=settings).verdict)
"""


def main() -> None:
    for count in map(int, sys.argv[1:] or (4000, 40_000)):
        with tempfile.TemporaryDirectory() as folder:
            job = timed([sys.executable, "-c", AUDIT, str(count)], folder)
        pixels = count * 3 * 64 * 64 * 4 / 1e9
        print(f"{count:,} images of {pixels:.2f} GB: {job}, {job.output.split()[-1]}", flush=True)


if __name__ == "__main__":
    main()
