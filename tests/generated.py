"""Small synthetic data in each publisher's own format."""

import gzip
import io
import struct
import tarfile
import zipfile

import numpy as np
from PIL import Image
from scipy.io import savemat

from leaklab.data.named.census import COLUMNS, NUMBERS


def write_tar(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w:gz") as tar:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows).encode()


def jpeg(pixels):
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, "JPEG")
    return content.getvalue()


def _binary_table(rng, rows, classes):
    return lines([f'"{1 + i % classes}"', *rng.integers(2, size=20)] for i in range(rows))


def location(folder, rng, scale):
    write_tar(folder / "dataset_location.tgz", {"bangkok": _binary_table(rng, 120 * scale, 3)})


def purchase(folder, rng, scale):
    write_tar(
        folder / "dataset_purchase.tgz", {"dataset_purchase": _binary_table(rng, 300 * scale, 100)}
    )


def adult(folder, rng, scale):
    def row(end):
        def pick(*values):
            return rng.choice(values)

        return [
            *(rng.integers(17, 90), pick("Private", "State-gov", "?"), 1000),
            pick("HS-grad", "Bachelors"),
            *(rng.integers(1, 16), pick("Never-married", "Divorced", "Married-civ-spouse")),
            *(pick("Sales", "Protective-serv", "Craft-repair"), pick("Husband", "Own-child")),
            *(pick("White", "Black"), pick("Male", "Female"), 0, 0, rng.integers(1, 99)),
            *(pick("Germany", *["United-States"] * 4), pick("<=50K", "<=50K", ">50K") + end),
        ]

    (folder / "adult.data").write_bytes(lines((row("") for _ in range(600 * scale)), ", ") + b"\n")
    test = lines((row(".") for _ in range(400 * scale)), ", ")
    (folder / "adult.test").write_bytes(b"|1x3 Cross validator\n" + test + b"\n")


def mnist(folder, rng, scale):
    for part, count in (("train", 40 * scale), ("t10k", 20 * scale)):
        images = rng.integers(256, size=(count, 28, 28), dtype=np.uint8)
        labels = (np.arange(count) % 10).astype(np.uint8)
        for name, values in (("images-idx3", images), ("labels-idx1", labels)):
            header = struct.pack(f">4B{values.ndim}I", 0, 0, 8, values.ndim, *values.shape)
            (folder / f"{part}-{name}-ubyte.gz").write_bytes(
                gzip.compress(header + values.tobytes())
            )


def cifar(folder, rng, scale):
    arrays = {"class_names": np.array(["cat", "dog", "frog"])}
    for part, count in (("train", 60 * scale), ("test", 20 * scale)):
        arrays[f"x_{part}"] = rng.integers(256, size=(count, 32, 32, 3), dtype=np.uint8)
        arrays[f"y_{part}"] = np.arange(count) % 3
    np.savez(folder / "subset.npz", **arrays)


def lfw(folder, rng, scale):
    faces = {
        f"lfw_funneled/{name}/{name}_{i:04d}.jpg": jpeg(
            rng.integers(256, size=(10, 10, 3), dtype=np.uint8).repeat(25, 0).repeat(25, 1)
        )
        for name, count in (("First_Sitter", 41), ("Second_Sitter", 42), ("Rare_Sitter", 40))
        for i in range(count * scale)
    }
    write_tar(folder / "lfw-funneled.tgz", faces)


def news(folder, rng, scale):
    def post():
        body = " ".join(f"word{i}" for i in rng.integers(200, size=25))
        return f"From: header\n\n> quoted\ncafé {body}\n--\nfooter\n".encode("latin-1")

    posts = {
        f"20news-bydate-{part}/{group}/{number}": post()
        for part in ("train", "test")
        for group in ("rec.autos", "sci.med", "sci.space")
        for number in range(15 * scale)
    }
    write_tar(folder / "20news-bydate.tar.gz", posts)


def census(folder, rng, scale):
    named = {
        "education": ["Bachelors degree(BA AB BS)", "Children"],
        "industry": ["Construction", "Mining"],
        "race": ["Black", "White"],
        "hispanic_origin": ["Cuban", "NA", "?"],
        "sex": ["Female", "Male"],
        "weight": [1032.38, 7.5],
        "income": ["- 50000.", "- 50000.", "50000+."],
    }
    for name, count in (("data", 600 * scale), ("test", 400 * scale)):
        columns = [
            rng.choice(named.get(column, [0, 9, 30] if column in NUMBERS else [1, 2]), count)
            for column in COLUMNS
        ]
        content = gzip.compress(lines(zip(*columns, strict=True), ", "))
        (folder / f"census-income.{name}.gz").write_bytes(content)


def bank(folder, rng, scale):
    values = {
        "balance": range(-50, 2000),
        "marital": ['"married"', '"single"'],
        "contact": ['"telephone"', '"unknown"'],
        "month": ['"may"', '"jun"'],
        "poutcome": ['"failure"', '"unknown"'],
        "y": ['"no"', '"no"', '"yes"'],
    }
    rows = zip(*(rng.choice(options, 900 * scale) for options in values.values()), strict=True)
    with zipfile.ZipFile(folder / "bank.zip", "w") as archive:
        archive.writestr("bank-full.csv", lines([[f'"{name}"' for name in values], *rows], ";"))


def celeba(folder, rng, scale):
    names, text = [f"{i:06d}.jpg" for i in range(1, 180 * scale + 1)], f"{180 * scale}\r\n"
    text += "Male Smiling Wearing_Earrings Young \r\n"
    with zipfile.ZipFile(folder / "img_align_celeba.zip", "w") as archive:
        for name in names:
            values = rng.choice([-1, 1], 4)
            text += name + "".join(f" {value:2d}" for value in values) + "\r\n"
            picture = np.full((218, 178, 3), [128 + 100 * values[1], *rng.integers(256, size=2)])
            archive.writestr(f"img_align_celeba/{name}", jpeg(picture.astype(np.uint8)))
    (folder / "list_attr_celeba.txt").write_bytes(text.encode())


def creditcard(folder, rng, scale):
    header = (
        "% A comment, with a comma\n@relation creditcard\n\n@attribute Class {'0','1'}\n@data\n"
    )
    rows = ([i, *rng.normal(size=29).round(4), f"'{int(i % 4 == 0)}'"] for i in range(200 * scale))
    (folder / "creditcard.arff").write_bytes(header.encode() + lines(rows))


def svhn(folder, rng, scale):
    images = rng.integers(256, size=(32, 32, 3, 30 * scale), dtype=np.uint8)
    images[..., 0] = [255, 0, 0]
    savemat(
        folder / "test_32x32.mat", {"X": images, "y": (10 - np.arange(30 * scale) % 10)[:, None]}
    )


def wikitext(folder, rng, scale):
    for part in ("valid", "test"):
        rows = ([""] + [f"w{i}" for i in rng.zipf(1.5, 50) % 60] for _ in range(20 * scale))
        (folder / f"wiki.{part}.tokens").write_bytes(b" \n = Title = \n" + lines(rows, " "))


WRITERS = {
    "location": location,
    "purchase": purchase,
    "adult": adult,
    "mnist": mnist,
    "cifar10": cifar,
    "cifar100": cifar,
    "lfw": lfw,
    "20newsgroups": news,
    "census_income": census,
    "bank_marketing": bank,
    "celeba": celeba,
    "creditcard": creditcard,
    "svhn": svhn,
    "wikitext2": wikitext,
}


def write_all(root, scale=1):
    for seed, (name, write) in enumerate(WRITERS.items()):
        (root / name).mkdir()
        write(root / name, np.random.default_rng(seed), scale)
