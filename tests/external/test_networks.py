import os
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import pytorch_lightning as pl
import torch

import leaklab as package
from tests.helpers import noise

CODE = """
import pytorch_lightning as pl, torch
from torch import nn

class Net(nn.Module):
    def __init__(self, width, outputs=1):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(12, width), nn.ReLU(), nn.Linear(width, outputs))
    def forward(self, inputs):
        return self.layers(inputs)

class Lit(pl.LightningModule):
    def __init__(self, width):
        super().__init__()
        self.save_hyperparameters()
        self.net = Net(width)
    def forward(self, inputs):
        return self.net(inputs)

def train(module, inputs, labels):
    optimizer = torch.optim.Adam(module.parameters(), 0.03)
    for _ in range(60):
        optimizer.zero_grad()
        logit = module(inputs)[:, 0]
        nn.functional.binary_cross_entropy_with_logits(logit, labels.float()).backward()
        optimizer.step()
"""
RECORDS = noise(300, classes=2)
MEMBER = np.arange(300) % 2 == 0
DATA = ("dataset=file", "dataset.path=rows.npz", "dataset.label=y", "dataset.member=m")
SETTINGS = (
    "target.training.epochs=60",
    "target.training.batch_size=150",
    "target.training.lr=0.03",
)


@pytest.fixture
def code(tmp_path):
    Path("own_models.py").write_text(CODE)
    np.savez("rows.npz", x=RECORDS.inputs, y=RECORDS.labels, m=MEMBER)
    sys.path.append(str(tmp_path))
    yield import_module("own_models")
    del sys.modules["own_models"]


@pytest.fixture
def trained(code):
    torch.manual_seed(0)
    module = code.Lit(64)
    code.train(module, torch.tensor(RECORDS.inputs[MEMBER]), torch.tensor(RECORDS.labels[MEMBER]))
    return module


def check(result, scores, module):
    margin = module(torch.tensor(RECORDS.inputs)).detach().numpy()[:, 0] * (2 * RECORDS.labels - 1)
    np.testing.assert_allclose(scores["loss"], -np.logaddexp(0, -margin), atol=1e-5)
    assert result["assessment"]["checks"]["resemblance"]["passed"]
    assert result["attacks"]["lira"]["auc"] > 0.75


def test_a_state_dict_with_a_single_logit_and_its_settings(leaklab, trained):
    torch.save(trained.net.state_dict(), "net.pt")
    target = ("target=file", "target.path=net.pt", "target.module=own_models.Net")
    run = leaklab(*DATA, *target, "target.arguments={width:64}", *SETTINGS, "adversary=[loss,lira]")
    check(run.result, run.scores, trained)
    assert "target.training.epochs" in leaklab(*DATA, *target, SETTINGS[2]).err
    assert "Check target.arguments" in leaklab(*DATA, *target, "target.arguments={width:3}").err


def test_a_lightning_checkpoint_and_its_function(leaklab, trained):
    trainer = pl.Trainer(logger=False, accelerator="cpu")
    trainer.strategy.connect(trained)
    trainer.save_checkpoint("lit.ckpt")
    target = ("target=file", "target.path=lit.ckpt", "target.module=own_models.py:Lit")
    attacks = ("adversary=[loss,lira,gp_mia]", "adversary.gp_mia.steps=10")
    run = leaklab(*DATA, *target, "target.train_function=own_models.train", *attacks)
    check(run.result, run.scores, trained)
    assert "ntk" in run.result["attacks"]["gp_mia"]["chosen"]["families"]


def test_a_module_in_memory_is_left_as_it_was(code, trained, tmp_path, all_cores):
    before = {name: value.clone() for name, value in trained.state_dict().items()}
    report = package.audit(
        trained,
        RECORDS.inputs,
        RECORDS.labels,
        MEMBER,
        train_function=code.train,
        output_dir="out",
        adversary=["loss", "lira"],
        settings={"tracking.enabled": False},
    )
    check(report.result, report.scores, trained)
    torch.testing.assert_close(trained.state_dict(), before, rtol=0, atol=0)
    assert (trained.training, (tmp_path / "out/result.json").exists()) == (True, True)


TEXT = ("dataset=file", "dataset.path=texts.csv", "dataset.text=note", "dataset.member=m")
WORDS = [f"w{number}" for number in range(40)]


@pytest.fixture
def texts():
    rng = np.random.default_rng(0)
    notes = [" ".join(rng.choice(WORDS, rng.integers(4, 12))) for _ in range(100)]
    table = pd.DataFrame(
        {"note": notes, "mood": rng.choice(["sad", "glad"], 100), "m": [0, 1] * 50}
    )
    table.to_csv("texts.csv", index=False)
    return table


def tiny(kind, **config):
    import tokenizers
    import transformers

    words = tokenizers.models.WordLevel(
        {w: i for i, w in enumerate(["<s>", "<pad>", *WORDS])}, "<pad>"
    )
    core = tokenizers.Tokenizer(words)
    core.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, bos_token="<s>")
    sizes = {"vocab_size": 42, "n_embd": 16, "n_layer": 1, "n_head": 2, "n_positions": 32}
    ends = {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": 1, "initializer_range": 0.3}
    torch.manual_seed(0)
    model = getattr(transformers, kind)(transformers.GPT2Config(**sizes, **ends, **config)).eval()
    for part in (tokenizer, model):
        part.save_pretrained("tiny")
    return tokenizer, model


@torch.no_grad()
def test_a_local_text_classifier(leaklab, texts):
    tokenizer, model = tiny("GPT2ForSequenceClassification", id2label={0: "sad", 1: "glad"})
    logits = torch.cat([model(torch.tensor([tokenizer.encode(t)])).logits for t in texts["note"]])
    own = logits.log_softmax(1)[range(100), (texts["mood"] == "glad").to_numpy(int, copy=True)]
    with torch.enable_grad():
        run = leaklab(
            *TEXT,
            "dataset.label=mood",
            "target=huggingface",
            "target.name=tiny",
            "adversary=[loss,lira]",
        )
    np.testing.assert_allclose(run.scores["loss"], own, atol=1e-5)
    assert run.result["verdict"] != "pass"


def test_a_local_language_model(leaklab, texts):
    tokenizer, model = tiny("GPT2LMHeadModel")
    blocks = [torch.tensor([tokenizer.encode(text)]) for text in texts["note"]]
    job = (*TEXT, "target=huggingface", "target.name=tiny", "shadows.count=2")
    run = leaklab(*job)
    np.testing.assert_allclose(
        run.scores["loss"], [-model(b, labels=b).loss.item() for b in blocks], 1e-5
    )
    assert list(run.result["attacks"]) == ["loss", "min_k", "quantile", "stored_data"]
    assert (run.result["shadows"]["count"], list(run.result["skipped"])) == (
        0,
        ["lira", "rmia", "meta"],
    )
    assert "no weights for SequenceClassification" in leaklab(*job, "dataset.label=mood").err


def test_a_models_own_code_is_never_run(leaklab, texts):
    tiny("GPT2LMHeadModel")
    Path("tiny/own.py").write_text("open('ran', 'w')")
    Path("tiny/config.json").write_text(
        '{"model_type": "x", "auto_map": {"AutoConfig": "own.Config"}}'
    )
    run = leaklab(*TEXT, "target=huggingface", "target.name=tiny", "target.trusted=true")
    assert ("never loaded" in run.err, Path("ran").exists()) == (True, False)


@pytest.mark.skipif(
    not os.environ.get("LEAKLAB_TEST_HUB"), reason="set LEAKLAB_TEST_HUB=1 to download"
)
def test_distilgpt2_by_name_finds_english_likelier_than_its_reverse(leaklab):
    things = ["cat", "dog", "child", "doctor", "teacher", "farmer"]
    plain = [f"the {thing} went to the store to buy some food" for thing in things]
    notes = plain + [" ".join(text.split()[::-1]) for text in plain]
    pd.DataFrame({"note": notes, "m": [1] * 6 + [0] * 6}).to_csv("texts.csv", index=False)
    run = leaklab(
        *TEXT, "target=huggingface", "target.name=distilbert/distilgpt2", "adversary=loss"
    )
    assert (run.result["attacks"]["loss"]["auc"], run.result["verdict"]) == (1, "inconclusive")
