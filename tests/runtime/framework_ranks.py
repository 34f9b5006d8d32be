"""Training as two frameworks do it: `python framework_ranks.py NAME`."""

import os
import tempfile

import torch
from ranks import RANK, RANKS, digest, main


def weights(model):
    return digest(torch.nn.utils.parameters_to_vector(model.parameters()).detach())


def texts():
    tokens = (torch.arange(64).view(-1, 1) + torch.arange(16)) % 32
    return [{"input_ids": each, "labels": each} for each in tokens]


def small_gpt2():
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.manual_seed(0)
    shape = {"vocab_size": 32, "n_positions": 16, "n_embd": 64, "n_layer": 2, "n_head": 2}
    return GPT2LMHeadModel(GPT2Config(**shape, bos_token_id=0, eos_token_id=0))


def trainer():
    from transformers import Trainer, TrainingArguments

    model = small_gpt2()
    with tempfile.TemporaryDirectory() as directory:
        arguments = TrainingArguments(
            directory,
            use_cpu=True,
            ddp_backend="gloo",
            max_steps=12,
            learning_rate=0.01,
            per_device_train_batch_size=4,
            gradient_accumulation_steps=2,
            logging_steps=1,
            save_strategy="no",
            disable_tqdm=True,
            report_to=[],
        )
        job = Trainer(model, arguments, train_dataset=texts())
        job.train()
    return [[each["loss"] for each in job.state.log_history if "loss" in each], weights(model)]


def lightning():
    import lightning
    from lightning.pytorch.plugins.environments import TorchElasticEnvironment

    losses = []

    class Module(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.model = small_gpt2()

        def training_step(self, batch):
            loss = self.model(**batch).loss
            losses.append(loss.item())
            self.log("loss", loss, sync_dist=True)
            return loss

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters(), lr=0.01)

    module = Module()
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    lightning.Trainer(
        accelerator="cpu",
        devices=RANKS,
        strategy="ddp",
        plugins=[TorchElasticEnvironment()],
        max_steps=12,
        **quiet,
    ).fit(module, torch.utils.data.DataLoader(texts(), batch_size=4))
    return [losses, weights(module)]


if __name__ == "__main__":
    # As torchrun would. The group is already there when the framework looks, so nothing listens.
    place = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0", "GROUP_RANK": "0"}
    os.environ.update(place, LOCAL_RANK=str(RANK), LOCAL_WORLD_SIZE=str(RANKS))
    main(globals())
