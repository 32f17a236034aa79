"""
Stacked training through Lightning against a plain DataLoader loop, in float32.

    python benchmarks/training.py [--device cuda] [--repeats 3]

The inputs are synthetic, with the shapes of the membership and property workloads. Every
contender trains the same models on the same rows for the same number of steps. Imports are
not timed; starting worker processes is.
"""

import argparse
import multiprocessing
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset

from leaklab.data.records import Records
from leaklab.models.architectures.networks import Cnn, Mlp, Network
from leaklab.models.plan import Plan


@dataclass(frozen=True)
class Workload:
    name: str
    recipe: Network
    records: Records
    plans: Sequence[Plan]


def workload(recipe: Mlp, models: int, features: int, classes: int, rows: int) -> Workload:
    rng = np.random.default_rng(0)
    inputs = (rng.random((2 * rows, features)) < 0.12).astype(np.float32)
    scores = inputs @ rng.normal(size=(features, classes))
    labels = (scores - scores.mean(0) + rng.gumbel(size=scores.shape)).argmax(1)
    records = Records(np.arange(2 * rows), inputs, labels, tuple(map(str, range(classes))))
    plans = [Plan(rng.permutation(2 * rows)[:rows], seed) for seed in range(models)]
    sizes = "-".join(map(str, (features, *recipe.hidden, classes)))
    return Workload(f"{models} models of {sizes}", recipe, records, plans)


def images(device: str) -> Workload:
    """ML-Leaks' CNN, on inputs of CIFAR's shape."""
    rng, rows = np.random.default_rng(0), np.arange(2000)
    inputs = rng.standard_normal((len(rows), 3, 32, 32), np.float32)
    records = Records(rows, inputs, rng.integers(100, size=len(rows)), ("",) * 100)
    recipe = Cnn.model_validate({"epochs": 10, "device": device})
    return Workload("4 CNNs of ML-Leaks", recipe, records, [Plan(rows, seed) for seed in range(4)])


def plain_module(work: Workload, seed: int) -> torch.nn.Module:
    """The same function as it is usually written: ReLU before pooling, in the default layout."""
    layers = list(work.recipe.start(work.records, seed).children())
    for place in [i for i, layer in enumerate(layers) if isinstance(layer, torch.nn.MaxPool2d)]:
        layers[place : place + 2] = layers[place + 1], layers[place]
    return torch.nn.Sequential(*layers).to(memory_format=torch.contiguous_format)


def plain_loop(work: Workload, plans: Sequence[Plan], threads: int) -> None:
    torch.set_num_threads(threads)
    recipe, device = work.recipe, work.recipe.device_type
    for plan in plans:
        part = work.records[plan.rows]
        rows = TensorDataset(torch.from_numpy(part.inputs), torch.from_numpy(part.labels))
        loader = DataLoader(rows, recipe.batch_size, shuffle=True)
        model = plain_module(work, plan.seed).to(device)
        optimizer = torch.optim.Adam(
            model.parameters(), recipe.lr, weight_decay=recipe.weight_decay
        )
        for _ in range(recipe.epochs):
            for inputs, labels in loader:
                optimizer.zero_grad()
                loss = torch.nn.functional.cross_entropy(
                    model(inputs.to(device)), labels.to(device)
                )
                loss.backward()
                optimizer.step()
        model.cpu()


def two_processes(work: Workload) -> None:
    context = multiprocessing.get_context("fork")
    halves = [context.Process(target=plain_loop, args=(work, work.plans[i::2], 1)) for i in (0, 1)]
    for process in halves:
        process.start()
    for process in halves:
        process.join()
        if process.exitcode:
            raise RuntimeError("A baseline process failed.")


def main() -> None:
    parser = argparse.ArgumentParser(description="Time stacked training against a plain loop.")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", default="", help="a word of the workload's name")
    options = parser.parse_args()
    narrow = Mlp(
        hidden=(32, 16),
        activation="relu",
        init="torch",
        epochs=20,
        batch_size=256,
        lr=0.03,
        weight_decay=1e-4,
        device=options.device,
    )
    wide = Mlp(epochs=30, batch_size=64, weight_decay=0, device=options.device)
    contenders: dict[str, Callable[[Workload], object]] = {
        "stacked": lambda work: work.recipe.train(work.records, work.plans),
        "plain loop, two threads": lambda work: plain_loop(work, work.plans, 2),
    }
    if not torch.cuda.is_available():
        contenders["plain loop, two processes"] = two_processes
    works = [workload(narrow, 28, 91, 2, 15_789), workload(wide, 64, 446, 30, 2000)]
    for work in [w for w in [*works, images(options.device)] if options.only in w.name]:
        seconds: dict[str, list[float]] = {name: [] for name in contenders}
        for _ in range(options.repeats):
            for name, contender in contenders.items():
                start = time.perf_counter()
                contender(work)
                seconds[name].append(time.perf_counter() - start)
        medians = {name: statistics.median(times) for name, times in seconds.items()}
        print(work.name)
        for name, median in medians.items():
            print(f"  {name:28}{median:7.2f} s {median / medians['stacked']:6.1f}×", flush=True)


if __name__ == "__main__":
    main()
