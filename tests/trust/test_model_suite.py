"""The gate on many ordinary models. `make soak ARGS="-s -k model_suite"` prints the verdicts."""

from collections import Counter, defaultdict

import pytest

import leaklab

pytest.importorskip("xgboost")

from tests.trust.model_suite import HARMLESS, LEAKY, independent_attack


def judged(case, folder, seed):
    """What the independent attack makes of the model, and leaklab's verdict."""
    model, x, y, member = case.draw(folder, seed)
    overall, worst_class = independent_attack(model.fit(x[member], y[member]), x, y, member)
    kind = "between"
    if overall >= 0.1 or worst_class > 0.5:
        kind = "leaky"
    elif overall <= 0.025:
        kind = "harmless"
    result = leaklab.audit(model, x, y, member, settings={"seed": seed}).result
    reasons = " ".join(result["assessment"]["reasons"])[:200]
    print(
        f"{seed} {case}: {kind} ({overall:.3f}, {worst_class:.2f}): {result['verdict']} {reasons}"
    )
    return kind, result["verdict"]


@pytest.mark.parametrize(
    ("case", "wanted"),
    [(LEAKY[6], ("leaky", "fail")), (HARMLESS[11], ("harmless", "pass"))],
    ids=str,
)
def test_two_of_the_models(real_data, case, wanted):
    assert judged(case, real_data, 0) == wanted


@pytest.mark.soak
def test_no_false_pass_and_no_false_fail_at_five_seeds(real_data):
    verdicts, counts = defaultdict(list), []
    for seed in range(5):
        outcomes = [judged(case, real_data, seed) for case in LEAKY + HARMLESS]
        counts.append(Counter(outcomes))
        for number, (_, verdict) in enumerate(outcomes):
            verdicts[number].append(verdict)
    changes = sum(5 - Counter(own).most_common(1)[0][1] for own in verdicts.values())
    print(sum(counts, Counter()))
    print(f"{changes} of {5 * len(verdicts)} verdicts differ from their model's usual one.")
    for count in counts:
        kinds = Counter(kind for kind, _ in count.elements())
        assert min(kinds["leaky"], kinds["harmless"]) >= 15
        assert count["leaky", "pass"] == count["harmless", "fail"] == 0
        assert count["harmless", "pass"] >= 13 / 15 * kinds["harmless"]
