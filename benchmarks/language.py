"""
Audits of distilgpt2 after a mild fine-tuning by transformers' own Trainer.

The texts are the first 32 tokens of 20 Newsgroups posts or of WikiText-2 paragraphs. Half of them
are members. Targets are kept in `--folder`, and so is the cache.
"""

import argparse
import json
import re
import tarfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers
from processes import LEAKLAB, timed

BASE, TOKENS, BATCH = "distilbert/distilgpt2", 32, 16
RATES = {"full": 3e-5, "lora": 1e-3}


def read_corpus(data: Path, name: str) -> list[str]:
    if name == "wikitext":
        files = sorted((data / "wikitext2").glob("*.tokens"))
        return [line for file in files for line in file.read_text("utf-8").splitlines()]
    with tarfile.open(data / "20newsgroups/20news-bydate.tar.gz") as archive:
        posts = [archive.extractfile(one).read() for one in archive if one.isfile()]
    bodies = (post.decode("latin-1").partition("\n\n")[2] for post in posts)
    return [re.sub(r"(?m)^.*(>|writes:|wrote:).*$", "", body) for body in bodies]


def write_table(data: Path, corpus: str, count: int, path: Path) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(BASE)
    openings = [" ".join(text.split()[: 2 * TOKENS]) for text in read_corpus(data, corpus)]
    whole = [ids[:TOKENS] for ids in tokenizer(openings)["input_ids"] if len(ids) >= TOKENS]
    texts = pd.Series(tokenizer.batch_decode(whole)).drop_duplicates().sample(count, random_state=0)
    table = pd.DataFrame({"text": texts, "in_train": np.arange(count) % 2})
    table.to_json(path, orient="records", lines=True)


def fine_tune(texts: list[str], kind: str, folder: Path) -> float:
    """Returns the seconds that the Trainer took."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(BASE)
    tokenizer.pad_token = tokenizer.eos_token
    model = transformers.AutoModelForCausalLM.from_pretrained(BASE)
    if kind == "lora":
        import peft

        adapter = {"r": 16, "lora_alpha": 32, "lora_dropout": 0.05, "fan_in_fan_out": True}
        layers = {"target_modules": ["c_attn", "c_proj"], "task_type": "CAUSAL_LM"}
        model = peft.get_peft_model(model, peft.LoraConfig(**adapter, **layers))
    settings = transformers.TrainingArguments(
        folder,
        num_train_epochs=1,
        per_device_train_batch_size=BATCH,
        learning_rate=RATES[kind],
        lr_scheduler_type="constant",
        max_grad_norm=0,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        dataloader_pin_memory=False,
    )
    rows = [tokenizer(text, truncation=True, max_length=TOKENS) for text in texts]
    collator = transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False)
    trainer = transformers.Trainer(model, settings, collator, rows)
    start = time.perf_counter()
    trainer.train()
    seconds = time.perf_counter() - start
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return seconds


def audit(folder: Path, table: Path, model: Path | str, *more: str) -> tuple[Any, Any]:
    """The measured process, and its result."""
    command = [
        *(LEAKLAB, "dataset=file", f"dataset.path={table}", "dataset.text=text"),
        *("dataset.member=in_train", "target=huggingface", f"target.name={model}"),
        *(f"target.base={BASE}", f"target.max_length={TOKENS}", "tracking.enabled=false"),
        *("output_dir=out", "cache_dir=cache", *more),
    ]
    return timed(command, folder), json.loads((folder / "out/result.json").read_text())


def training(kind: str) -> list[str]:
    settings = {"epochs": 1, "batch_size": BATCH, "lr": RATES[kind]}
    return [f"target.training.{name}={value}" for name, value in settings.items()]


def show(title: str, process: Any, result: Any) -> None:
    figures = [
        f"{name} {one['auc']:.3f}/{one['tpr_at_fpr_0.01']:.3f}"
        for name, one in result["attacks"].items()
    ]
    print(f"{title}: {process}, {result['verdict']}; AUC/TPR:", ", ".join(figures), flush=True)


def plain_pass(model: Path | str, texts: list[str]) -> float:
    """The seconds of one forward pass in batches, with transformers' own loss."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(BASE)
    tokenizer.pad_token = tokenizer.eos_token
    network = transformers.AutoModelForCausalLM.from_pretrained(model).eval()
    start = time.perf_counter()
    for first in range(0, len(texts), BATCH):
        cut = {"padding": True, "truncation": True, "max_length": TOKENS}
        batch = tokenizer(texts[first : first + BATCH], return_tensors="pt", **cut)
        with torch.no_grad():
            network(**batch, labels=batch["input_ids"])
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the data sets")
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--corpus", choices=["news", "wikitext"], default="news")
    parser.add_argument("--kind", choices=list(RATES), default="full")
    parser.add_argument("--texts", type=int, default=2000)
    parser.add_argument("--steps", nargs="*", default=["cost", "shadows"], help="after training")
    given = parser.parse_args()
    folder = given.folder.absolute()
    folder.mkdir(exist_ok=True)
    table = folder / f"{given.corpus}-{given.texts}.jsonl"
    model = folder / f"{table.stem}-{given.kind}"
    if not table.exists():
        write_table(given.data, given.corpus, given.texts, table)
    rows = pd.read_json(table, lines=True)
    if not (model / "tokenizer.json").exists():
        seconds = fine_tune(list(rows["text"][rows["in_train"] == 1]), given.kind, model)
        print(f"Trainer, {torch.get_num_threads()} threads: {seconds:.0f} s", flush=True)
    if "cost" in given.steps:
        print(f"One plain pass: {plain_pass(BASE, list(rows['text'])):.1f} s", flush=True)
        show("No shadows", *audit(folder, table, model))
        show("The same again", *audit(folder, table, model))
    for count in (2, 4) if "shadows" in given.steps else ():
        process, result = audit(
            folder, table, model, *training(given.kind), f"shadows.count={count}"
        )
        show(f"{count} shadows", process, result)
        each = result["shadows"]["seconds"] / max(1, result["shadows"]["trained"])
        print(f"Each shadow trained for {each:.0f} s on one thread.")


if __name__ == "__main__":
    main()
