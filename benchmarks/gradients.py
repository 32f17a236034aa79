"""
GP-MIA's gradient features against a per-record autograd loop, and their growth with the records.

    python benchmarks/gradients.py

The first part uses the Location MLP, with weights from a short training on synthetic inputs of
Location's shape. The second times whole `leaklab` processes on synthetic baskets of that shape.
"""

import time

import numpy as np
import torch
from processes import measure

from leaklab.attacks.membership.gp_mia.features import FeatureExtractor
from leaklab.data.records import Records
from leaklab.models.architectures.networks import Mlp
from leaklab.models.plan import Plan


def by_loop(module: torch.nn.Module, records: Records) -> np.ndarray:
    weights, rows = list(module.parameters()), []
    for inputs, label in zip(records.inputs, records.labels, strict=True):
        x = torch.tensor(inputs[None], requires_grad=True)
        logits, squares = module(x)[0], torch.zeros(2)
        for logit in logits:
            at_x, *rest = torch.autograd.grad(logit, [x, *weights], retain_graph=True)
            squares += torch.stack([sum(g.square().sum() for g in rest), at_x.square().sum()])
        of_loss = torch.autograd.grad(-logits.log_softmax(0)[label], weights)
        rows.append([*squares.sqrt(), torch.cat([g.flatten() for g in of_loss]).norm()])
    return np.array(rows)


def main() -> None:
    rng, rows = np.random.default_rng(0), np.arange(1000)
    inputs = (rng.random((len(rows), 446)) < 0.12).astype(np.float32)
    records = Records(rows, inputs, rng.integers(30, size=len(rows)), ("",) * 30)
    (model,) = Mlp(epochs=5, device="cpu").train(records, [Plan(rows, 0)])
    start = time.perf_counter()
    ours = FeatureExtractor(model, records).gradients.norms(records)
    middle = time.perf_counter()
    np.testing.assert_allclose(ours, by_loop(model.module, records), rtol=1e-3)
    fast, slow = middle - start, time.perf_counter() - middle
    print(f"1,000 records: {fast:.2f} s against {slow:.2f} s in a loop, {slow / fast:.0f}×")
    for count in (5000, 50_000):
        data = f"dataset=baskets dataset.rows={count} dataset.items=446 dataset.classes=30"
        job = measure(f"{data} split.members={count // 2} target.epochs=5 adversary=gp_mia")
        seconds = job.result["attacks"]["gp_mia"]["seconds"]
        print(f"{count:,} records: gp_mia {seconds:.1f} s, whole process {job}")


if __name__ == "__main__":
    main()
