"""The models, from their usual libraries. Each takes a batch and gives its loss and accuracy."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from . import Unfit, data
from .data import Examples

_HEADS = {
    "text": "AutoModelForCausalLM",
    "squad": "AutoModelForQuestionAnswering",
    "sst2": "AutoModelForSequenceClassification",
}


def _pretrained(kind: str, weights: str, **options: Any) -> Any:
    import transformers

    try:
        return getattr(transformers, kind).from_pretrained(weights, **options)
    except (OSError, ValueError) as error:
        cause = f"the weights {weights} cannot be had ({str(error).splitlines()[0][:300]})"
        raise Unfit(f"{cause}. Give a name on the model hub, or a folder") from None


@dataclass
class Work:
    plan: dict[str, Any]
    tokenizer: Any
    training: Examples
    held_out: Examples

    def build(self) -> nn.Module:
        task, weights = self.plan["task"], self.plan["weights"]
        if task == "cifar100":
            from torchvision.models import vgg19_bn

            model = vgg19_bn(num_classes=int(self.training["labels"].max()) + 1)
            # An image of 32 pixels leaves one value for each channel.
            model.avgpool, model.classifier[0] = nn.Identity(), nn.Linear(512, 4096)
            return model
        if not weights:
            from transformers import GPT2Config, GPT2LMHeadModel

            shape = {
                "vocab_size": 256,
                "n_positions": self.plan["length"],
                "n_embd": 128,
                "n_layer": 2,
                "n_head": 4,
            }
            still = dict.fromkeys(
                ("resid_pdrop", "embd_pdrop", "attn_pdrop", "bos_token_id", "eos_token_id"), 0
            )
            return GPT2LMHeadModel(GPT2Config(**shape, **still, use_cache=False))
        labels = (
            {
                "num_labels": int(self.training["labels"].max().clamp(min=1)) + 1,
                "ignore_mismatched_sizes": True,
            }
            if task == "sst2"
            else {}
        )
        model = _pretrained(_HEADS[task], weights, dtype=torch.float32, **labels)
        model.config.pad_token_id, model.config.use_cache = self.tokenizer.pad_token_id, False
        return model.train()

    def optimizer(self, model: nn.Module) -> torch.optim.Optimizer:
        if self.plan["task"] == "cifar100":
            return torch.optim.SGD(
                model.parameters(), self.plan["rate"], momentum=0.9, weight_decay=5e-4
            )
        return torch.optim.AdamW(model.parameters(), self.plan["rate"])

    def score(self, model: nn.Module, batch: Examples) -> tuple[torch.Tensor, torch.Tensor]:
        if "images" in batch:
            guesses = model(batch["images"].float() / 64 - 2)
            is_right = guesses.argmax(-1) == batch["labels"]
            return nn.functional.cross_entropy(guesses, batch["labels"]), is_right.float().mean()
        output = model(**batch)
        if "start_positions" in batch:
            is_right = output.start_logits.argmax(-1) == batch["start_positions"]
            is_right &= output.end_logits.argmax(-1) == batch["end_positions"]
        elif self.plan["task"] == "text":
            is_right = output.logits[:, :-1].argmax(-1) == batch["labels"][:, 1:]
        else:
            is_right = output.logits.argmax(-1) == batch["labels"]
        return output.loss, is_right.float().mean()


def prepare(plan: dict[str, Any], ranks: int) -> Work:
    tokenizer = _pretrained("AutoTokenizer", plan["weights"]) if plan["weights"] else None
    if tokenizer and not tokenizer.pad_token:
        tokenizer.pad_token = tokenizer.eos_token
    try:
        work = Work(
            plan, tokenizer, *data.load(plan["task"], plan["data"], tokenizer, plan["length"])
        )
    except ImportError as error:
        raise Unfit(f"{error}. Run `make benchmark-only`") from None
    if (have := data.count(work.training)) < ranks * plan["batch_size"]:
        raise Unfit(
            f"{have} examples are too few for {ranks} ranks with batches of {plan['batch_size']}"
        )
    return work
