"""The gate on many ordinary models. `make soak ARGS="-s -k model_suite"` prints the verdicts."""

from collections import Counter, defaultdict

import pytest

import leaklab

pytest.importorskip("xgboost")

from tests.trust.further_kinds import FURTHER
from tests.trust.model_suite import HARMLESS, LEAKY, independent_attack, kind_of


def judged(case, folder, seed):
    """What the independent attack makes of the model, and leaklab's verdict on its answers."""
    model, x, y, member = case.draw(folder, seed)
    overall, worst_class = independent_attack(model.fit(x[member], y[member]), x, y, member)
    result = leaklab.audit(model, x, y, member, settings={"seed": seed}).result
    kind, on_answers = (
        kind_of(overall, worst_class),
        result["assessment"]["other_release"]["verdict"],
    )
    print(
        f"{seed} {case}: {kind} ({overall:.3f}, {worst_class:.2f}): {on_answers}; as a file "
        f"{result['verdict']} {' '.join(result['assessment']['reasons'])[:150]}"
    )
    assert result["verdict"] != "pass" or on_answers == "pass"
    return kind, on_answers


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


@pytest.mark.soak
@pytest.mark.parametrize("setting", FURTHER)
def test_files_people_and_recipes_at_three_seeds(real_data, setting):
    count = Counter()
    for seed in range(3):
        for name, kind, arguments in FURTHER[setting](real_data, seed):
            arguments["settings"] = {"seed": seed} | arguments.get("settings", {})
            result = leaklab.audit(**arguments).result
            found = result["assessment"]
            why = "" if result["verdict"] == "fail" else " ".join(found["reasons"])[:250]
            print(f"{seed} {name}: {kind}: {result['verdict']} {found['tpr']} {why}", flush=True)
            count[kind, result["verdict"]] += 1
    print(setting, dict(count))
    kinds = Counter(kind for kind, _ in count.elements())
    assert count["leaky", "pass"] == count["harmless", "fail"] == 0
    assert count["leaky", "fail"] >= 0.85 * kinds["leaky"] > 0
    # With 1,100 people a side, or 400 rows, leaklab's stronger attacks come near to the limit.
    least = {"people": 0.4, "small_study": 0}.get(setting, 0.6)
    assert count["harmless", "pass"] >= least * kinds["harmless"]
