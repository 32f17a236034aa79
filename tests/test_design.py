"""Rules of the design that no single feature's test would notice being broken."""

import ast
import re
from importlib import import_module

import pytest
import yaml

from leaklab.data import Task
from leaklab.settings import subclasses_of
from leaklab.sources import package_digest
from tests.helpers import ROOT

PACKAGE = ROOT / "leaklab"
MODULES = sorted(PACKAGE.rglob("*.py"))


def comparisons_and_type_checks(file):
    for node in ast.walk(ast.parse(file.read_text())):
        is_type_check = isinstance(node, ast.Call) and ast.unparse(node.func) in (
            "isinstance",
            "issubclass",
        )
        if is_type_check or isinstance(node, ast.Compare | ast.Match):
            yield ast.unparse(node)


def test_no_code_outside_a_task_asks_which_task_it_is():
    tasks = [kind for kind in subclasses_of(Task) if kind.__module__.startswith("leaklab.")]
    names = [kind.__name__ for task in tasks for kind in (task, task.signals)]
    asks = re.compile(rf"\b({'|'.join(names)})\b|task\.name|type\([\w.]*task\)")
    outside = [file for file in MODULES if file.parent != PACKAGE / "data/tasks"]
    found = [line for f in outside for line in comparisons_and_type_checks(f) if asks.search(line)]
    assert (len(tasks), found) == (3, [])


def test_no_folder_but_the_named_data_sets_holds_over_fifteen_modules():
    folders = {file.parent for file in MODULES} - {PACKAGE / "data/named"}
    assert [folder for folder in folders if len(list(folder.glob("[!_]*.py"))) > 15] == []


def test_every_public_class_and_function_says_what_it_is():
    silent = [
        f"{file.name}: {node.name}"
        for file in MODULES
        for node in ast.parse(file.read_text()).body
        if isinstance(node, ast.ClassDef | ast.FunctionDef) and not node.name.startswith("_")
        if (ast.get_docstring(node) or "Attributes").startswith(("Attributes", "Args"))
    ]
    assert silent == []


@pytest.mark.parametrize(
    ("group", "package"), [("adversary", "attacks"), ("defense", "defenses"), ("target", "models")]
)
def test_each_packaged_option_can_be_imported_from_its_package(group, package):
    texts = [yaml.dump(yaml.safe_load(f.read_text())) for f in PACKAGE.glob(f"conf/{group}/*.yaml")]
    paths = set(re.findall(r"_target_: (\S+)\.(\w+)", "".join(texts)))
    assert len(paths) > 8
    for module, name in paths:
        exported = getattr(import_module(f"leaklab.{package}"), name)
        assert exported is getattr(import_module(module), name)


@pytest.mark.parametrize("package", ["attacks", "data", "defenses", "models", "pipeline"])
def test_every_name_that_a_package_offers_is_there(package):
    module = import_module(f"leaklab.{package}")
    assert [getattr(module, name).__name__ for name in module.__all__] == module.__all__


def test_the_digest_of_the_training_code_covers_some_files():
    assert package_digest("models") != package_digest("no such folder")
