"""Tiny models and a made-up language, fine-tuned by plain loops that share no code with leaklab."""

import numpy as np
import pandas as pd
import tokenizers
import torch
import transformers

WORDS = [f"w{number}" for number in range(120)]
SPECIAL = ["<pad>", "<s>", "<user>", "<assistant>"]
CHAT = (
    "<s> {% for m in messages %}<{{ m.role }}> {{ m.content }} {% endfor %}"
    "{% if add_generation_prompt %}<assistant> {% endif %}"
)
JOB = ("dataset=file", "dataset.path=t.jsonl", "dataset.member=m", "target=huggingface")


def tokenizer(**settings):
    """It starts each text with a token of its own."""
    numbers = {word: number for number, word in enumerate([*SPECIAL, *WORDS])}
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel(numbers, "<pad>"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    core.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", None, [("<s>", 1)])
    named = {"bos_token": "<s>", "pad_token": "<pad>", "chat_template": CHAT}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, **named | settings)


def gpt2(kind="GPT2LMHeadModel", **settings):
    torch.manual_seed(0)
    sizes = {"vocab_size": 124, "n_embd": 32, "n_layer": 1, "n_head": 2, "n_positions": 48}
    ends = {"bos_token_id": 1, "eos_token_id": 1, "pad_token_id": 0}
    plain = {"attn_pdrop": 0.0, "resid_pdrop": 0.0, "embd_pdrop": 0.0}
    config = transformers.GPT2Config(**sizes | ends | plain | settings)
    return getattr(transformers, kind)(config).eval()


def sentences(count, seed=0, lengths=(20, 30)):
    """Each word is one of the eight after the word before it."""
    rng, found = np.random.default_rng(seed), []
    for _ in range(count):
        steps = rng.integers(1, 9, rng.integers(*lengths))
        found.append(" ".join(WORDS[place % 120] for place in rng.integers(120) + steps.cumsum()))
    return found


def tuned(model, texts, epochs, lr, batch_size=32, labels=None, seed=1):
    encoded = tokenizer()(list(texts), padding=True, return_tensors="pt")
    ids, mask = encoded["input_ids"], encoded["attention_mask"]
    wanted = (
        ids.masked_fill(mask == 0, -100) if labels is None else torch.tensor(np.asarray(labels))
    )
    optimizer = torch.optim.AdamW(
        [p for p in model.parameters() if p.requires_grad], lr, weight_decay=0
    )
    order = torch.Generator().manual_seed(seed)
    model.train()
    for _ in range(epochs):
        for rows in torch.randperm(len(ids), generator=order).split(batch_size):
            optimizer.zero_grad()
            model(
                input_ids=ids[rows], attention_mask=mask[rows], labels=wanted[rows]
            ).loss.backward()
            optimizer.step()
    return model.eval()


def save(model, folder):
    model.save_pretrained(folder)
    tokenizer().save_pretrained(folder)


def write(members, **columns):
    table = pd.DataFrame({**columns, "m": np.asarray(members, int)})
    table.to_json("t.jsonl", orient="records", lines=True)
    return table


def training(epochs, lr, batch_size=32):
    values = {"epochs": epochs, "lr": lr, "batch_size": batch_size}
    return [f"target.training.{name}={value}" for name, value in values.items()]
