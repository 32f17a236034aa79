"""
Every adversary, target kind, defense and loader, on a small input and one ten times larger.

    python benchmarks/features.py [--no-start-up] [NAME …]

Each case is a whole process with an empty cache and a new store. With --no-start-up the cases are
jobs of this process, which leaves out the imports and takes a third of the time. All inputs are
synthetic and the models train briefly, so that what grows with the data stands out.
"""

import argparse
import contextlib
import io
import json
import shlex
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import torch
from own_model import ROLES, customers
from PIL import Image
from processes import measure, timed
from sklearn.linear_model import Ridge

sys.path.append(str(Path(__file__).parent.parent))
from tests import generated

MEMBERSHIP = ["correctness", "loss", "modified_entropy", "shokri", "ml_leaks_1", "ml_leaks_3"]
MEMBERSHIP += ["lira", "rmia", "quantile", "gp_mia", "meta"]
PROPERTY = ["snap", "snap_calibrated", "snap_label_only", "snap_size"]
DEFENSES = [
    "dropout",
    "l2",
    "stacking",
    "dp_sgd",
    "top_k",
    "rounding",
    "label_only",
    "poison_filter",
]
LOADERS = {"lfw": "face", "20newsgroups": "news", "census_income": "census", "creditcard": "fraud"}
LOADERS |= {"bank_marketing": "bank"}
SCRIPT = """
import joblib, leaklab, pandas
table, model = pandas.read_csv("t.csv"), joblib.load("m.joblib")
leaklab.audit(model, table, "outcome", "trained", id="person", settings={"cache_dir": "own"}).html
"""


def serve(model: Any) -> str:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            answers = model.predict_proba(pd.DataFrame(**body["dataframe_split"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(answers.tolist()).encode())

        def log_message(self, *_: Any) -> None:
            pass

    server = HTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def write_inputs(home: Path, scale: int) -> str:
    """Returns the address at which the table's model answers."""
    import transformers
    from catboost import CatBoostClassifier
    from skl2onnx import to_onnx
    from tokenizers import Tokenizer, models, pre_tokenizers

    rng, rows = np.random.default_rng(0), 2000 * scale
    table, model = customers(rows)
    table.to_csv(home / "t.csv", index=False)
    table.to_parquet(home / "t.parquet")
    table.to_csv(home / "t.csv.gz", index=False)
    table.to_excel(home / "t.xlsx", index=False)
    table.to_json(home / "t.jsonl", orient="records", lines=True)
    joblib.dump(model, home / "m.joblib")
    numbers = table[table["trained"]].filter(regex=r"^x[1-7]")
    joblib.dump(Ridge().fit(numbers, table["x0"][table["trained"]]), home / "r.joblib")
    booster = CatBoostClassifier(20, verbose=0, allow_writing_files=False)
    booster.fit(numbers, table["outcome"][table["trained"]]).save_model(str(home / "m.cbm"))
    features = table[model.feature_names_in_]
    example = features[:1].astype({name: "float32" for name in features if name.startswith("x")})
    (home / "m.onnx").write_bytes(to_onnx(model, example).SerializeToString())
    pd.DataFrame(model.predict_proba(features), table["person"], model.classes_).to_csv(
        home / "p.csv"
    )
    images = rng.integers(256, size=(rows // 10, 16, 16, 3), dtype=np.uint8)
    np.savez(home / "i.npz", x=images, y=np.arange(len(images)) % 4)
    for number, image in enumerate(images):
        (folder := home / f"images/{number % 4}").mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{number}.png")
    np.savez(home / "v.npz", x=features.iloc[:, :8], y=table["outcome"], m=table["trained"])
    torch.save({"weight": torch.zeros(2, 8), "bias": torch.zeros(2)}, home / "m.pt")
    words = [f"w{number}" for number in range(500)]
    notes = [" ".join(rng.choice(words, 30)) for _ in range(rows // 10)]
    sides = {name: rng.integers(2, size=len(notes)) for name in "ym"}
    pd.DataFrame({"note": notes, **sides}).to_csv(home / "n.csv", index=False)
    core = Tokenizer(models.WordLevel(dict(zip(words, range(500), strict=True)), "w0"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    transformers.PreTrainedTokenizerFast(tokenizer_object=core).save_pretrained(home / "lm")
    sizes = {"n_embd": 64, "n_layer": 2, "n_head": 2, "bos_token_id": None, "eos_token_id": None}
    transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=500, **sizes)).save_pretrained(
        home / "lm"
    )
    (home / "sets").mkdir()
    generated.write_all(home / "sets", scale)
    return serve(model)


def cases(home: Path, scale: int, url: str) -> Iterator[tuple[str, str]]:
    rows, file = 2000 * scale, f"dataset=file dataset.path={home}"
    baskets = f"dataset=baskets dataset.rows={rows} dataset.items=100 dataset.classes=10"
    mlp, few = f"{baskets} target.epochs=5", "adversary=lira shadows.count=4"
    for name in MEMBERSHIP:
        yield name, f"{mlp} adversary={name}"
    yield "ml_leaks_2", f"{mlp} adversary=ml_leaks_2 adversary.ml_leaks_2.dataset.name=digits"
    yield "ml_leaks_combining", f"{mlp} adversary=ml_leaks_combining"
    game = f"{file}/t.parquet dataset.label=outcome dataset.drop=[trained,person,postcode] "
    game += (
        "target=snap_2nn property.where=plan=pro property.t0=0.05 property.t1=0.2 game.targets=2"
    )
    for name in PROPERTY:
        yield name, f"{game} adversary={name}"
    fewer = "adversary.mahloujifar.shadows=50 adversary.mahloujifar.ensemble=10"
    yield "snap_existence", f"{game} adversary=snap_existence property.t0=0"
    yield (
        "mahloujifar",
        f"{game} adversary=mahloujifar {fewer}",
    )
    yield "query_budget", f"{game} adversary=snap defense=query_budget"
    for name in DEFENSES:
        yield name, f"{mlp} {few} defense={name}"
    for name in ("logistic", "forest"):
        yield name, f"{baskets} {few} target={name}"
    for name in ("cnn", "resnet18"):
        yield name, f"{file}/i.npz dataset.label=y {few} target={name} target.epochs=2"
    text = f"{file}/n.csv dataset.text=note"
    yield "sparse text", f"{text} dataset.label=y {few}"
    yield "gpt2_tiny", f"{text} {few} target=gpt2_tiny target.epochs=2"
    yield (
        "huggingface",
        (
            f"{text} dataset.member=m target=huggingface target.name={home}/lm "
            f"target.base={home}/lm target.training.epochs=1 target.training.batch_size=32 "
            "target.training.lr=0.001"
        ),
    )
    own = f"{ROLES} dataset.path={home}/t.csv {few}"
    yield "joblib", f"{own} target=file target.path={home}/m.joblib target.trusted=true"
    yield "onnx", f"{own} target=file target.path={home}/m.onnx"
    function = f"target.train_function={Path(__file__).with_name('own_model.py')}:fit"
    yield "train_function", f"{own} target=file target.path={home}/m.onnx {function}"
    yield "catboost", f"{own} target=file target.path={home}/m.cbm"
    trusted = "target=file target.trusted=true target.path"
    yield "regressor", f"{own} dataset.label=x0 {trusted}={home}/r.joblib"
    for ending in ("csv.gz", "xlsx", "jsonl"):
        yield ending, f"{own} dataset.path={home}/t.{ending} {trusted}={home}/m.joblib"
    yield "image folder", f"{file}/images {few} target=cnn target.epochs=2"
    yield "predictions", f"{own} target=predictions target.path={home}/p.csv"
    yield "http", f"{own} target=http target.url={url}"
    network = f"target=file target.path={home}/m.pt target.output=logits "
    network += "target.module=torch.nn.Linear target.arguments={in_features:8,out_features:2} "
    network += "target.training.epochs=5 target.training.batch_size=64 target.training.lr=0.01"
    yield (
        "torch",
        f"{file}/v.npz dataset.label=y dataset.member=m {few} {network}",
    )
    targets = {"wikitext2": "target=gpt2_tiny target.layers=1 dataset.length=16"}
    for folder in generated.WRITERS:
        name = LOADERS.get(folder, folder)
        data = f"dataset={name} dataset.path={home}/sets {targets.get(folder, '')}"
        yield f"read {name}", f"{data} target.epochs=1 adversary=loss"


def in_this_process(arguments: str) -> float:
    from leaklab.pipeline.cli.main import main

    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        places = [f"output_dir={folder}/out", f"cache_dir={folder}/cache"]
        sys.argv[1:] = [*shlex.split(arguments), *places, "tracking.enabled=false"]
        start = time.perf_counter()
        with contextlib.redirect_stderr(io.StringIO()):
            main()
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description="Time every feature at two sizes.")
    parser.add_argument("--no-start-up", action="store_true")
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as small, tempfile.TemporaryDirectory() as large:
        homes = {1: Path(small), 10: Path(large)}
        both = [
            dict(cases(home, scale, write_inputs(home, scale))) for scale, home in homes.items()
        ]

        def seconds(name: str, own: dict[str, str], home: Path) -> float:
            if name == "python":
                return timed([sys.executable, "-c", SCRIPT], home).seconds
            if options.no_start_up:
                return in_this_process(own[name])
            return measure(own[name]).seconds

        seconds("loss", both[0], homes[1])
        for name in options.names or [*both[0], "python"]:
            few, many = (seconds(name, *pair) for pair in zip(both, homes.values(), strict=True))
            print(f"{name:20}{few:6.1f} s {many:6.1f} s {many / few:5.1f}×", flush=True)


if __name__ == "__main__":
    main()
