"""Each task's examples as tensors, from the files in which its data set is published."""

from __future__ import annotations

import csv
import json
from pathlib import Path
from typing import Any

import torch

from . import Unfit

Examples = dict[str, torch.Tensor]
_HELD_OUT = 0.05
_WANTED = {
    "text": "any *.txt files",
    "cifar100": "cifar-100-python/, unpacked from cifar-100-python.tar.gz; or train/ and val/, each with a folder of images for each class",
    "squad": "train-v2.0.json and dev-v2.0.json of SQuAD 2.0",
    "sst2": "train.tsv and dev.tsv of GLUE's SST-2, with the columns sentence and label",
}


def _lacking(task: str, folder: str) -> Unfit:
    where = f"{folder} does not have the data set" if folder else "this model needs a data set"
    return Unfit(f"{where}. Give a folder with {_WANTED[task]}")


def _files(task: str, folder: str, *names: str) -> list[Path]:
    found = [next(Path(folder).rglob(name), None) if folder else None for name in names]
    if not all(found):
        raise _lacking(task, folder)
    return list(filter(None, found))


def _text(folder: str, tokenizer: Any, length: int) -> list[Examples]:
    from pydoc_data.topics import topics

    files = sorted(Path(folder).rglob("*.txt")) if folder else []
    if folder and not files:
        raise _lacking("text", folder)
    parts = [each.read_text(encoding="utf-8-sig", errors="replace") for each in files]
    text = "\n".join(parts or topics.values())
    tokens = torch.tensor(tokenizer(text)["input_ids"] if tokenizer else list(text.encode()))
    rows = tokens[: len(tokens) // length * length].view(-1, length)
    rows = rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))]
    held = max(1, int(len(rows) * _HELD_OUT))
    return [{"input_ids": each, "labels": each} for each in (rows[held:], rows[:held])]


def _cifar100(folder: str, tokenizer: None, length: int) -> list[Examples]:
    from torchvision import datasets, transforms

    if folder and Path(folder, "train").is_dir() and Path(folder, "val").is_dir():
        shape = transforms.Compose([transforms.Resize((length, length)), transforms.PILToTensor()])
        sets = [datasets.ImageFolder(Path(folder, name), shape) for name in ("train", "val")]
        if sets[0].classes != sets[1].classes:
            raise Unfit(f"train/ and val/ in {folder} have different classes")
        return [
            {
                "images": torch.stack([image for image, _ in each]),
                "labels": torch.tensor(each.targets),
            }
            for each in sets
        ]
    root = _files("cifar100", folder, "meta")[0].parent.parent
    try:  # it checks the files' hashes before it unpickles them
        sets = [datasets.CIFAR100(root, train=each) for each in (True, False)]
    except RuntimeError:
        raise Unfit(f"the CIFAR-100 in {folder} is incomplete or damaged") from None
    return [
        {
            "images": torch.from_numpy(each.data).permute(0, 3, 1, 2),
            "labels": torch.tensor(each.targets),
        }
        for each in sets
    ]


def _answers(path: Path, tokenizer: Any, length: int) -> Examples:
    articles = json.loads(path.read_text(encoding="utf-8-sig"))["data"]
    asked = [
        (qa, part["context"])
        for each in articles
        for part in each["paragraphs"]
        for qa in part["qas"]
    ]
    encoded = tokenizer(
        [qa["question"].strip()[:length] for qa, _ in asked],
        [context for _, context in asked],
        truncation="longest_first",
        padding="max_length",
        max_length=length,
    )
    spans = []
    for row, (qa, _) in enumerate(asked):
        span = [0, 0]  # the first token stands for no answer, and for one that was cut off
        for answer in qa["answers"][:1]:
            first = answer["answer_start"]
            ends = (first, first + len(answer["text"].rstrip()) - 1)
            found = [encoded.char_to_token(row, each, sequence_index=1) for each in ends]
            span = span if None in found else found
        spans.append(span)
    starts, stops = torch.tensor(spans).unbind(1)
    inputs = {name: torch.tensor(values) for name, values in encoded.items()}
    return {**inputs, "start_positions": starts, "end_positions": stops}


def _squad(folder: str, tokenizer: Any, length: int) -> list[Examples]:
    paths = _files("squad", folder, "train-v2.0.json", "dev-v2.0.json")
    return [_answers(path, tokenizer, length) for path in paths]


def _sst2(folder: str, tokenizer: Any, length: int) -> list[Examples]:
    found = []
    for path in _files("sst2", folder, "train.tsv", "dev.tsv"):
        with path.open(encoding="utf-8-sig", newline="") as lines:
            rows = list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
        sentences = [row["sentence"].strip() for row in rows]
        encoded = tokenizer(
            sentences, truncation=True, padding="max_length", max_length=length, return_tensors="pt"
        )
        found.append({**encoded, "labels": torch.tensor([int(row["label"]) for row in rows])})
    return found


def load(task: str, folder: str, tokenizer: Any, length: int) -> list[Examples]:
    """Those to train on, and those held out."""
    read = {"text": _text, "cifar100": _cifar100, "squad": _squad, "sst2": _sst2}[task]
    try:
        return read(folder, tokenizer, length)
    except (KeyError, ValueError, TypeError, IndexError, AttributeError, OSError) as error:
        cause = f"the data in {folder} cannot be read ({type(error).__name__}: {error})"
        raise Unfit(f"{cause}. It should be {_WANTED[task]}") from None


def count(examples: Examples) -> int:
    return len(next(iter(examples.values())))


def rows(examples: Examples, chosen: torch.Tensor, device: torch.device) -> Examples:
    return {name: values[chosen].to(device) for name, values in examples.items()}
