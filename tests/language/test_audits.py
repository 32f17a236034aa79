"""Audits of tiny fine-tuned models, through the command."""

import copy
import json
import shutil
from pathlib import Path

import numpy as np
import peft
import pytest
import torch
import transformers

from leaklab.models.external.transformers_models import model as loaded
from leaklab.models.external.transformers_models import shadows
from leaklab.models.language.fine_tuning import FineTuning, FineTuningSettings
from leaklab.models.training import checkpoints
from tests.language import tiny
from tests.language.tiny import JOB, training

TEXTS = np.array(tiny.sentences(600))
MEMBER = np.arange(600) % 2 == 0
WITHOUT_SHADOWS = ["loss", "min_k", "reference", "ez_mia", "wbc", "quantile", "stored_data"]


@pytest.fixture
def audit(leaklab, base_folder):
    def run(*more, base=True, text="dataset.text=text"):
        named = [f"target.base={base_folder}"] if base else []
        return leaklab(*JOB, *text.split(), "target.name=tuned", *named, *more)

    return run


def aucs(run):
    return {name: attack["auc"] for name, attack in run.result["attacks"].items()}


def reasons(run):
    return " ".join(run.result["assessment"]["reasons"])


def test_shadows_beat_the_reference_attacks_and_a_rerun_asks_no_model(audit, base, monkeypatch):
    tiny.write(MEMBER, text=TEXTS)
    tiny.save(tiny.tuned(base, TEXTS[MEMBER], 3, 0.003), "tuned")
    plain, run = audit(), audit(*training(3, 0.003))
    assert (list(aucs(plain)), plain.result["shadows"]["count"]) == (WITHOUT_SHADOWS, 0)
    assert (run.result["verdict"], run.result["shadows"]["count"]) == ("fail", 4)
    assert run.result["assessment"]["checks"]["resemblance"]["passed"]
    found = aucs(run)
    print(found)
    assert min(found[name] for name in ("reference", "ez_mia", "wbc")) > 0.7
    assert min(found["lira"], found["meta"]) > max(found["ez_mia"], found["wbc"])
    for module in (loaded, shadows):
        monkeypatch.delattr(module, "ask")
    again = audit(*training(3, 0.003))
    assert (again.result["models_trained"], aucs(again)) == (0, found)
    assert not list(Path("cache").glob("*/model.safetensors"))


def test_a_mild_fine_tuning_passes_but_not_with_settings_that_are_not_its_own(audit, base):
    texts, member = np.array(tiny.sentences(2200, lengths=(6, 10))), np.arange(2200) % 2 == 0
    tiny.write(member, text=texts)
    small = peft.LoraConfig(r=1, target_modules=["c_attn"], fan_in_fan_out=True)
    model = tiny.tuned(peft.get_peft_model(copy.deepcopy(base), small), texts[member], 1, 0.01, 100)
    model.save_pretrained("tuned")
    run = audit(*training(1, 0.01, 100))
    assert run.result["verdict"] == "pass", reasons(run)
    assert "target.training.epochs" in reasons(audit())
    shutil.rmtree("tuned")
    tiny.save(tiny.tuned(base, texts[member], 2, 3e-3, 100), "tuned")
    checks = audit(*training(1, 3e-4, 1100), "adversary=lira").result["assessment"]["checks"]
    assert checks["resemblance"]["passed"] is False


@pytest.mark.parametrize("others", [0, 300])
def test_the_base_and_a_model_of_other_texts_are_at_chance(audit, base, others):
    tiny.write(MEMBER, text=TEXTS)
    tiny.save(tiny.tuned(base, tiny.sentences(others, 5), 3, 0.003) if others else base, "tuned")
    run = audit(*training(1, 0.003))
    assert len(aucs(run)) == 9
    assert max(abs(auc - 0.5) for auc in aucs(run).values()) < 0.08
    assert (run.result["verdict"], run.result["extraction"]["members"]) == ("inconclusive", 0)


def test_a_repeated_text_is_regurgitated_and_only_its_owner_learns_which(audit, base):
    secret = " ".join(np.random.default_rng(3).permutation(tiny.WORDS)[:24])
    texts, member = np.r_[TEXTS[:200], [secret] * 12], np.r_[MEMBER[:200], [True] * 12]
    tiny.write(member, text=texts, key=[f"row-{number}" for number in range(212)])
    model = tiny.tuned(base, texts[member], 25, 0.005)
    tiny.save(model, "tuned")
    ids = tiny.tokenizer()(secret, return_tensors="pt")["input_ids"]
    assert model.generate(ids[:, :12], max_new_tokens=13, do_sample=False).equal(ids)
    run = audit("dataset.id=key", "adversary=min_k")
    found = run.result["extraction"]
    assert (found["members"], found["non_members"], found["base"]) == (12 / 112, 0, 0)
    assert (run.result["verdict"], "word for word" in reasons(run)) == ("fail", True)
    assert "row-211" in (run.folder / "records.html").read_text().partition("Reproduced")[2]
    shared = run.out + (run.folder / "report.html").read_text() + json.dumps(run.result)
    assert ("row-2" in shared, secret[:12] in shared) == (False, False)


def test_an_adapter_names_its_base_and_its_shadows_are_adapters(audit, base):
    tiny.write(MEMBER, text=TEXTS)
    config = peft.LoraConfig(
        r=8, lora_alpha=16, target_modules=["c_attn", "c_fc"], fan_in_fan_out=True
    )
    model = tiny.tuned(peft.get_peft_model(base, config), TEXTS[MEMBER], 4, 0.01)
    model.save_pretrained("tuned")
    run = audit(*training(4, 0.01), "adversary=[reference,lira]", base=False)
    assert run.result["assessment"]["checks"]["resemblance"]["passed"]
    assert min(aucs(run).values()) > 0.58
    tiny.save(model.merge_and_unload(), "merged")
    lora = {"rank": 8, "alpha": 16, "modules": "[c_attn,c_fc]"}
    stated = [f"target.training.lora_{name}={value}" for name, value in lora.items()]
    merged = audit(*training(4, 0.01), *stated, "adversary=[reference,lira]", "target.name=merged")
    assert aucs(merged) == pytest.approx(aucs(run), abs=0.005)


FIT = """
import transformers
from tests.language import tiny

def fit(texts):
    open("sizes", "a").write(f"{{len(texts)}} ")
    return tiny.tuned(transformers.AutoModelForCausalLM.from_pretrained("{}"), texts, 2, 0.003)
"""


@pytest.mark.parametrize(("members", "size", "scored"), [(480, 480, 240), (100, 100, 200)])
def test_at_an_uneven_split_a_function_trains_on_all_the_other_members(
    audit, base, base_folder, members, size, scored
):
    member = np.arange(600) < members
    tiny.write(member, text=TEXTS)
    tiny.save(tiny.tuned(base, TEXTS[member], 2, 0.003), "tuned")
    Path(f"fit{members}.py").write_text(FIT.format(base_folder))
    run = audit(f"target.train_function=fit{members}.fit", "adversary=lira")
    assert Path("sizes").read_text().split() == [str(size)] * 4
    assert (len(run.scores), run.scores["lira"].count()) == (600, scored)
    assert run.scores["is_member"].tolist() == member.tolist()
    assert (run.result["data"]["members"], aucs(run)["lira"] > 0.7) == (members, True)


def test_without_a_hold_out_four_shadows_judge_the_recipe_by_person(audit, base):
    tiny.write(np.ones(600), text=TEXTS, author=np.arange(600) // 2)
    tiny.save(tiny.tuned(base, TEXTS, 3, 0.003), "tuned")
    found = audit(*training(3, 0.003), "dataset.person=author", "adversary=[wbc,lira]").result
    assert (found["verdict"], found["shadows"]["count"]) == ("fail", 4)
    assert (found["assessment"]["basis"], found["assessment"]["unit"]) == ("recipe", "person")


@torch.no_grad()
@pytest.mark.parametrize("form", ["messages", "completion", "chat completion"])
def test_chats_and_completions_are_scored_as_they_were_trained(audit, base, form):
    asked, said = tiny.sentences(40, 1, (3, 9)), tiny.sentences(40, 2, (3, 9))
    users = [[{"role": "user", "content": text}] for text in asked]
    replies = [[{"role": "assistant", "content": text}] for text in said]
    openings = [f"<s> <user> {text} <assistant>" for text in asked]
    columns, text = {"q": users, "a": replies}, "dataset.prompt=q dataset.completion=a"
    if form == "messages":
        columns, text = (
            {"chat": [u + r for u, r in zip(users, replies, strict=True)]},
            "dataset.text=chat",
        )
    if form == "completion":
        columns, openings = (
            {"q": asked, "a": [f" {one}" for one in said]},
            [f"<s> {one}" for one in asked],
        )
    tiny.write(MEMBER[:40], **columns)
    tiny.save(base, "tuned")
    wanted = []
    for opening, reply in zip(openings, said, strict=True):
        ids = torch.tensor([tiny.tokenizer().convert_tokens_to_ids(f"{opening} {reply}".split())])
        labels = ids.clone()
        labels[0, : 0 if form == "messages" else len(opening.split())] = -100
        wanted.append(-base(ids, labels=labels).loss.item())
    np.testing.assert_allclose(audit("adversary=loss", text=text).scores["loss"], wanted, 1e-4)


def test_a_text_classifier_gets_fine_tuned_shadows(audit, base_folder):
    labels = np.random.default_rng(0).integers(2, size=600)
    tiny.write(MEMBER, text=TEXTS, mood=np.array(["sad", "glad"])[labels])
    start = transformers.AutoModelForSequenceClassification.from_pretrained(
        base_folder, id2label={0: "sad", 1: "glad"}
    )
    tiny.save(tiny.tuned(start, TEXTS[MEMBER], 8, 0.005, labels=labels[MEMBER]), "tuned")
    run = audit("dataset.label=mood", *training(8, 0.005), "adversary=lira")
    assert (run.result["shadows"]["own_recipe"], run.result["shadows"]["count"]) == (True, 4)
    assert (run.result["verdict"] != "pass", aucs(run)["lira"] > 0.7) == (True, True)


def test_on_many_cores_each_worker_has_several_threads(audit, base, base_folder, monkeypatch):
    for module in ("recipe", "training.workers"):
        monkeypatch.setattr(f"leaklab.models.{module}.cores", lambda: 8)
    monkeypatch.setattr(shadows, "has_threads_that_forks_lose", lambda: False)
    tiny.write(MEMBER[:100], text=TEXTS[:100])
    tiny.save(base, "tuned")
    Path("threads.py").write_text(
        FIT.format(base_folder).replace("len(texts)", "tiny.torch.get_num_threads()")
    )
    assert audit("target.train_function=threads.fit", "adversary=lira").status == 0
    assert Path("sizes").read_text().split() == ["2"] * 4


def test_a_model_that_is_too_large_is_refused_before_it_is_loaded(audit, base):
    tiny.write(MEMBER[:40], text=TEXTS[:40])
    tiny.save(base, "tuned")
    config = Path("tuned/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"n_embd": 2**20}))
    assert "Loading it in float32 needs about" in audit().err


def test_a_stand_in_can_still_be_named(audit, base):
    tiny.write(MEMBER[:100], text=TEXTS[:100])
    tiny.save(base, "tuned")
    small = "target.stand_in={name:gpt2_tiny,layers:1,width:8,epochs:1}"
    run = audit(small, "shadows.count=2", "adversary=lira", base=False)
    assert (run.result["shadows"]["count"], run.result["shadows"]["own_recipe"]) == (2, False)


def test_empty_texts_are_left_out(audit, base):
    tiny.write(MEMBER[:100], text=["", "", *TEXTS[2:100]])
    tiny.save(base, "tuned")
    run = audit("adversary=loss")
    assert run.scores["loss"].isna().tolist() == [True, True] + [False] * 98


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["target.base=null", "adversary=wbc"], "Name it with target.base"),
        (["target.base=null", *training(1, 0.1)], "fine-tuned from the model's base"),
        (["adversary=lira"], "it needs shadows"),
        (["target.training.epochs=1"], "target.training.batch_size"),
        ([*training(1, 0.1), "target.training.lora_rank=4"], "both lora_rank and lora_alpha"),
        (["target.base=other"], "has another tokenizer"),
        (["dataset.prompt=text"], "prompt and completion go together"),
    ],
)
def test_bad_input(audit, base, settings, message, monkeypatch):
    tiny.write(MEMBER[:40], text=TEXTS[:40])
    tiny.save(base, "tuned")
    monkeypatch.setattr(tiny, "WORDS", tiny.WORDS[::-1])
    tiny.save(base, "other")
    monkeypatch.delattr(loaded, "ask")
    run = audit(*settings)
    assert (run.status, message in run.err) == (1, True), run.err


def test_a_job_that_cannot_fit_is_refused_before_any_query(audit, base, monkeypatch):
    tiny.write(MEMBER, text=TEXTS)
    tiny.save(base, "tuned")
    monkeypatch.setattr(loaded, "_ACTIVATIONS", 10**7)
    monkeypatch.delattr(loaded, "ask")
    assert "GB of memory" in audit(*training(1, 0.1)).err


def fine_tune(model, settings, rows_at_once=64, progress=lambda share: None):
    tokens = torch.tensor([tiny.tokenizer()(text)["input_ids"][:20] for text in TEXTS[:24]])

    def loss(network, rows):
        return shadows._text_loss(tokens, torch.zeros(24), network, rows)

    torch.manual_seed(0)
    FineTuning(model, loss, settings, rows_at_once).run(24, 0, "cpu", progress)
    return tokens, torch.cat([weight.detach().flatten() for weight in model.parameters()])


@pytest.mark.parametrize("schedule", ["linear", "cosine"])
def test_a_shadow_trains_as_transformers_trainer_does(schedule):
    """With whole batches, their order does not matter."""
    shared = {"weight_decay": 0.1, "warmup_steps": 2, "max_grad_norm": 0.5}
    settings = FineTuningSettings(epochs=6, batch_size=24, lr=0.01, schedule=schedule, **shared)
    tokens, _ = fine_tune(ours := tiny.gpt2(), settings, rows_at_once=7)
    arguments = transformers.TrainingArguments(
        "out",
        num_train_epochs=6,
        per_device_train_batch_size=24,
        learning_rate=0.01,
        lr_scheduler_type=schedule,
        save_strategy="no",
        report_to=[],
        use_cpu=True,
        **shared,
    )
    rows = [
        {"input_ids": row, "labels": torch.cat([torch.tensor([-100]), row[1:]])} for row in tokens
    ]
    transformers.Trainer(theirs := tiny.gpt2(), arguments, train_dataset=rows).train()
    torch.testing.assert_close(ours(tokens).logits, theirs.eval()(tokens).logits, atol=2e-3, rtol=0)


def test_a_shadow_goes_on_from_where_it_was_stopped(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "SECONDS", -100)
    settings, shares = FineTuningSettings(epochs=2, batch_size=6, lr=0.01), []

    def stop(share):
        if share > 0.7:
            raise MemoryError

    with pytest.raises(MemoryError), checkpoints.checkpointing(tmp_path / "saved"):
        fine_tune(tiny.gpt2(resid_pdrop=0.2), settings, progress=stop)
    with checkpoints.checkpointing(tmp_path / "saved"):
        _, resumed = fine_tune(tiny.gpt2(resid_pdrop=0.2), settings, progress=shares.append)
    assert shares == [6 / 8, 7 / 8, 1]
    assert resumed.equal(fine_tune(tiny.gpt2(resid_pdrop=0.2), settings)[1])
