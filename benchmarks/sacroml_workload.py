"""
The membership workload through SACRO-ML. `peers.py` runs it with the peer's own Python.

SACRO-ML also imports this file, for the model's class and its training function.
"""

import json
import sys
import tarfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch.utils.data import DataLoader, TensorDataset


class Net(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.output = torch.nn.Linear(446, 128), torch.nn.Linear(128, 30)
        for layer in (self.hidden, self.output):
            torch.nn.init.xavier_uniform_(layer.weight)
            torch.nn.init.zeros_(layer.bias)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.output(self.hidden(inputs).tanh())


def train(model: torch.nn.Module, dataloader: Any, epochs: int) -> torch.nn.Module:
    optimizer = torch.optim.Adam(model.parameters(), 0.001)
    for _ in range(epochs):
        for inputs, labels in dataloader:
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs), labels).backward()
            optimizer.step()
    return model


def main(archive: str, seed: int) -> None:
    from sacroml.attacks.likelihood_attack import LIRAAttack
    from sacroml.attacks.target import Target
    from sklearn.metrics import roc_curve

    with tarfile.open(archive) as tar:
        table = pd.read_csv(tar.extractfile("bangkok"), header=None).to_numpy()
    table = table[np.random.default_rng(seed).permutation(len(table))[:4000]]
    inputs, labels = table[:, 1:].astype(np.float32), table[:, 0] - 1
    torch.manual_seed(1000 + seed)
    rows = TensorDataset(torch.from_numpy(inputs[:2000]), torch.from_numpy(labels[:2000]))
    own = Path(__file__).name
    target = Target(
        model=train(Net(), DataLoader(rows, 64, shuffle=True), 30),
        model_module_path=own,
        model_name="Net",
        model_params={},
        train_module_path=own,
        train_params={"epochs": 30},
        batch_size=64,
        X_train=inputs[:2000],
        y_train=labels[:2000],
        X_test=inputs[2000:],
        y_test=labels[2000:],
    )

    class Keeping(LIRAAttack):
        """SACRO-ML reports no TPR at 1%, and its option for per-record scores would slow it."""

        def _save_attack_metrics(self, scores: Any, *rest: Any, **named: Any) -> None:
            self.kept = np.array(scores)[:, 1]
            super()._save_attack_metrics(scores, *rest, **named)

    attack = Keeping(n_shadow_models=64, mode="online-carlini", fix_variance=True)
    attack.attack(target)
    fpr, tpr, _ = roc_curve(np.arange(4000) < 2000, attack.kept)
    auc = attack.attack_metrics[-1]["AUC"]
    print(json.dumps({"auc": float(auc), "tpr_at_fpr_0.01": tpr[fpr <= 0.01].max()}))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
