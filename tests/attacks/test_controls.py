"""Every packaged membership adversary, found by its config file, against two controls."""

import pkgutil
import re
from importlib import import_module

import numpy as np
import pytest
import yaml
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import leaklab.attacks.membership
from leaklab.attacks.membership.attack import MembershipAttack
from leaklab.attacks.membership.calibration import ShadowSettings
from leaklab.attacks.membership.pool import RecordPool
from leaklab.attacks.membership.shadow_models import ShadowModels
from leaklab.attacks.membership.view import AttackerView
from leaklab.models.architectures.networks import Mlp
from leaklab.models.plan import Plan
from leaklab.models.store.cache import Cache
from leaklab.models.store.cached_store import CachedStore
from leaklab.pipeline.audits.membership.evaluator import Evaluator
from leaklab.pipeline.config.builder import Builder
from tests.helpers import ROOT, as_target, noise

NODES = {
    name: node
    for file in sorted((ROOT / "leaklab/conf/adversary").glob("*.yaml"))
    for name, node in yaml.safe_load(file.read_text()).items()
    if ".membership." in str(node)
}
ON_ANSWERS = {
    name: node for name, node in NODES.items() if not re.search("files|tokens", str(node))
}
"""tests/files and tests/language have the same controls for the other attacks."""
VARIANTS = ON_ANSWERS | {
    "ml_leaks_2": NODES["ml_leaks_2"]
    | {
        "dataset": {"name": "baskets", "rows": 2000, "items": 60, "classes": 40},
        "shadow": {"name": "mlp", "lr": 0.01},
    },
    "ml_leaks_combining": NODES["ml_leaks_combining"]
    | {"types": [{"name": "mlp", "lr": 0.01}, {"name": "forest", "trees": 20}, "logistic"]},
    "ml_leaks_3 deviation": NODES["ml_leaks_3"] | {"statistic": "deviation"},
    "ml_leaks_3 entropy": NODES["ml_leaks_3"] | {"statistic": "entropy", "probes": "marginals"},
    "gp_mia": NODES["gp_mia"] | {"known_share": 0.5, "steps": 40},
    "gp_mia shadow": NODES["gp_mia"] | {"mode": "shadow", "steps": 40},
    "quantile": NODES["quantile"] | {"fpr": 0.1},
    "lira offline": NODES["lira"] | {"mode": "offline"},
    "lira per record": NODES["lira"] | {"variance": "per_record"},
    "rmia offline": NODES["rmia"] | {"mode": "offline"},
}
SIDE = 500


def build(name, nodes=VARIANTS):
    builder = Builder()
    attack = builder.build(MembershipAttack, nodes[name], name)
    builder.finish()
    return attack


@pytest.fixture(scope="module")
def setting(tmp_path_factory):
    """A view of a target that memorised its members, a stranger to them all, and the truth."""
    recipe = Mlp(epochs=60, lr=0.01)
    records = noise(5 * SIDE, (40,), classes=10)
    is_member = np.random.default_rng(5).permutation(2 * SIDE) < SIDE
    memoriser, stranger = recipe.train(
        records, [Plan(np.flatnonzero(is_member), 1), Plan(np.arange(4 * SIDE, 5 * SIDE), 2)]
    )
    store = CachedStore(Cache(tmp_path_factory.mktemp("cache")))
    pool = RecordPool(records[: 4 * SIDE], candidate_count=2 * SIDE, training_size=SIDE)
    shadows = ShadowModels(pool, recipe, store, ShadowSettings(count=8), seed=0)
    views = [AttackerView(as_target(model), shadows) for model in (memoriser, stranger)]
    return *views, is_member


def test_every_attack_class_has_a_config_file():
    package = leaklab.attacks.membership
    classes = {
        value
        for module in pkgutil.walk_packages(package.__path__, package.__name__ + ".")
        for value in vars(import_module(module.name)).values()
        if isinstance(value, type) and issubclass(value, MembershipAttack)
    }
    assert {c for c in classes if not c.__abstractmethods__} == {
        type(build(n, NODES)) for n in NODES
    }


@pytest.mark.parametrize("name", NODES)
def test_config_files_show_every_option_with_its_default(name):
    attack = build(name, NODES)
    assert set(NODES[name]) - {"_target_"} == set(type(attack).model_fields)
    for option, field in type(attack).model_fields.items():
        assert field.is_required() or getattr(attack, option) == field.default


def figures(name, view, is_member):
    """AUC and balanced accuracy, in standard errors of an AUC above chance."""
    evaluator = Evaluator(is_member, np.ones_like(is_member), cross_fit=False, seed=0)
    scores, rows = evaluator.run(build(name), view)
    assert scores.values.dtype == np.float64
    truth, side = is_member[rows], len(rows) / 2
    found = (
        roc_auc_score(truth, scores.values[rows]),
        balanced_accuracy_score(truth, scores.decisions[rows]),
    )
    return (np.array(found) - 0.5) / np.sqrt((2 * side + 1) / (12 * side**2))


@pytest.mark.parametrize("name", VARIANTS)
def test_far_above_chance_on_a_target_that_memorises(setting, name):
    view, _, is_member = setting
    assert (figures(name, view, is_member) > [12, 8]).all()


@pytest.mark.parametrize("name", VARIANTS)
def test_near_chance_on_a_target_that_never_saw_the_candidates(setting, name):
    _, view, is_member = setting
    assert (abs(figures(name, view, is_member)) < 4).all()
