"""
`meta` against LiRA and RMIA, in TPR at 1% FPR, paired over targets that share their shadows.

    python benchmarks/power.py DATA_DIR [CASE …] [--seed 0] [--targets 12]

`meta` was developed on the first four cases at seed 100, and on no other case or seed.
"""

import argparse
from pathlib import Path

import numpy as np

from leaklab.attacks.membership.calibration import ShadowSettings
from leaklab.attacks.membership.lira import Lira
from leaklab.attacks.membership.meta.attack import Meta
from leaklab.attacks.membership.pool import RecordPool
from leaklab.attacks.membership.rmia import Rmia
from leaklab.attacks.membership.shadow_models import ShadowModels
from leaklab.attacks.membership.view import AttackerView
from leaklab.conf.schema import Options
from leaklab.data.named.adult import Adult
from leaklab.data.named.bank import Bank
from leaklab.data.named.cifar import Cifar10
from leaklab.data.named.digits import Digits
from leaklab.data.named.location import Location
from leaklab.data.named.mnist import Mnist
from leaklab.hashing import derive_seed, stream
from leaklab.models.architectures.networks import Cnn, Mlp
from leaklab.models.architectures.scikit_learn import Forest
from leaklab.models.plan import Plan
from leaklab.models.store.cache import Cache
from leaklab.models.store.cached_store import CachedStore, cached_target
from leaklab.models.store.request import Request
from leaklab.pipeline.stats.intervals import of_mean
from leaklab.pipeline.stats.metrics import tpr_at_fpr

USUAL = Mlp(epochs=30, batch_size=64)
TABULAR = Mlp(activation="relu", epochs=100, batch_size=128, lr=0.01)
CASES = {
    "location": (Location, 4000, USUAL, 64),
    "adult": (Adult, 5000, TABULAR, 64),
    "mnist": (Mnist, 5000, USUAL, 64),
    "digits": (Digits, 1796, Mlp(epochs=100, batch_size=64, lr=0.003), 64),
    "bank": (Bank, 5000, TABULAR, 64),
    "cifar10": (Cifar10, 3000, Mlp(epochs=15, batch_size=128), 64),
    "cnn": (Mnist, 2000, Cnn(epochs=15, batch_size=64, filters=16), 8),
    "forest": (Adult, 5000, Forest(), 8),
}


def compare(case: str, data_dir: Path, seed: int, targets: int) -> None:
    kind, count, recipe, most = CASES[case]
    whole = (kind() if kind is Digits else kind(path=data_dir)).load(data_dir).records
    records = whole[stream(seed, "rows").permutation(len(whole))[: count + 1000]]
    store = CachedStore(Cache(Options().cache_folder))
    truths = [stream(seed, "members", i).permutation(count) < count // 2 for i in range(targets)]
    first = derive_seed(seed, "target")
    requests = [
        Request(recipe, records, [Plan(np.flatnonzero(truth), first + index)], records)
        for index, truth in enumerate(truths)
    ]
    victims = [cached_target(store, request) for request in requests]
    pool = RecordPool(records, candidate_count=count, training_size=count // 2)

    def shadow_models(number: int) -> ShadowModels:
        return ShadowModels(pool, recipe, store, ShadowSettings(count=number), seed)

    store.run([shadow_models(most).calibration_request(), *requests])

    def tprs(attack: Lira | Rmia | Meta, shadows: int) -> np.ndarray:
        found = []
        for victim, truth in zip(victims, truths, strict=True):
            scores = attack.score(AttackerView(victim, shadow_models(shadows)))
            sides = (np.sort(scores.values[truth == side]) for side in (True, False))
            found.append(tpr_at_fpr(*sides, 0.01).value)
        return np.array(found)

    rivals = {n: max(tprs(Lira(), n), tprs(Rmia(), n), key=np.mean) for n in {8, most}}
    ours = {n: tprs(Meta(), n) for n in (4, 8)}
    line = f"{case:9}" + "".join(f" rival@{n} {rivals[n].mean():.3f}" for n in sorted(rivals))
    line += "".join(f" meta@{n} {values.mean():.3f}" for n, values in ours.items())
    for own, other in dict.fromkeys([(8, 8), (8, most), (4, most)]):
        change = (ours[own] - rivals[other]) / rivals[other].mean()
        mean, low, high = (value - 10 for value in of_mean([(10 + c,) * 3 for c in change]))
        line += f" | {own} vs {other}: {mean:+.0%} [{low:+.0%}, {high:+.0%}]"
    print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description="Compare meta with LiRA and RMIA.")
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--targets", type=int, default=12)
    options = parser.parse_args()
    for case in options.cases:
        compare(case, options.data_dir, options.seed, options.targets)


if __name__ == "__main__":
    main()
