"""The suite on loopback, and each model on a few examples in its data set's own format."""

import json
import os
import socket
import subprocess
import sys
import time

import pytest
import torch
import transformers
from optireduce.proof import nccl
from optireduce_bench import Unfit, check, data, models, original, schemes, tail
from PIL import Image

from module_utils.benchmark import results
from tests.unit.test_benchmark import planned

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "the", "sky", "is", "blue", "what", "good", "bad"]
SMALL = {"vocab_size": len(WORDS), "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}
ENCODER = {
    **SMALL,
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 16,
}
CONFIGS = {
    "bert": lambda: transformers.BertConfig(**ENCODER),
    "roberta": lambda: transformers.RobertaConfig(**ENCODER, type_vocab_size=2),
    "gpt2": lambda: transformers.GPT2Config(**SMALL, n_embd=16, n_layer=1, n_head=2),
    "bart": lambda: transformers.BartConfig(
        **SMALL,
        d_model=16,
        encoder_layers=1,
        decoder_layers=1,
        encoder_ffn_dim=16,
        decoder_ffn_dim=16,
    ),
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return spare.getsockname()[1]


@pytest.mark.alone
def test_every_scheme_is_measured_and_proves_itself(tmp_path):
    plan = planned(sizes="256KB", tails="none", repeats=1, steps=12)["plan"]
    (tmp_path / "plan").write_text(json.dumps({**plan, "seconds": 0.1}))
    settings = {
        "GLOO_SOCKET_IFNAME": "lo",
        "OPTIREDUCE_DATAPATH": "udp",
        "OPTIREDUCE_TUNING": "deadline_floor_ms=20000",
    }
    launch = [
        sys.executable,
        "-m",
        "optireduce.torchrun",
        "--nproc-per-node=2",
        f"--master-port={free_port()}",
    ]
    log = subprocess.check_output(
        [*launch, "-m", "optireduce_bench.suite", tmp_path / "plan"],
        env={**os.environ, **settings},
        text=True,
    )
    found = results.of(log, plan, {"line_gbps": None})
    proofs = [
        "Gloo's own",
        "bcube_operations",
        "transpose_operations",
        " operations, over udp",
        "of them encoded",
    ]
    assert [words in row["proof"] for words, row in zip(proofs, found["sweep"], strict=True)] == [
        True
    ] * 5
    ring, ours = (row["curves"][0] for row in found["training"])
    assert ring[-1][2] < 0.8 * ring[0][2] and ours[-1][2] == pytest.approx(ring[-1][2], rel=1e-3)


@pytest.mark.parametrize(
    ("scheme", "counted"),
    [
        ("gloo-ring", {"operations": 9}),
        ("optireduce", {}),
        ("optireduce", {"operations": 4}),
        ("optireduce-hadamard", {"operations": 9}),
        ("tar-tcp", {"bcube_operations": 9}),
    ],
)
def test_a_row_for_which_something_else_ran_is_refused(scheme, counted):
    none = dict.fromkeys(
        ["operations", "operations_encoded", "transpose_operations", "bcube_operations"], 0
    )
    with pytest.raises(Unfit, match=scheme):
        schemes.witness(scheme, none | counted, 5)


def test_nccls_log_says_what_ran():
    log = "h:1:1 [0] NCCL INFO AllReduce: 4096 Bytes -> Algo RING proto LL\nChannel 00/0 : 0[0] -> 1[0] [send] via NET/IB/0/GDRDMA"
    assert schemes.nccl_witness("nccl-ring", log).endswith("by ring")
    assert nccl.transports(log) == {"transports": ["IB"], "used_gpudirect": True}
    with pytest.raises(Unfit, match="logged ring"):
        schemes.nccl_witness("nccl-tree", log)


def test_the_nccl_proofs_own_steps_run_on_gloo(tmp_path):
    torch.distributed.init_process_group("gloo", f"file://{tmp_path}/store", rank=0, world_size=1)
    try:
        assert nccl.measure(torch.device("cpu"), 99)["wrong_elements"] == 0
    finally:
        torch.distributed.destroy_process_group()


@pytest.mark.parametrize(("quiet", "wanted"), [(1.05, 1.5), (1.05, 3), (1.2, 10)])
def test_the_load_for_a_tail_is_found(quiet, wanted):
    burst = tail.find(lambda size: quiet + size / 5e6, wanted, 1 << 20)
    assert quiet + burst / 5e6 == pytest.approx(wanted, rel=0.1)
    assert tail.find(lambda size: 4 + size, 3, 1 << 20) == 0


@pytest.mark.alone
def test_the_generator_serves_only_its_peers_and_ends_by_itself():
    port = free_port()
    with tail.Generator().running("127.0.0.1", ["127.0.0.1", "127.0.0.2"], 3, port) as process:
        with socket.create_connection(("127.0.0.1", port), 20, ("127.0.0.3", 0)) as stranger:
            assert stranger.recv(1) == b""
        with socket.create_connection(("127.0.0.1", port), 20, ("127.0.0.2", 0)) as peer:
            peer.sendall((5).to_bytes(4, "big"))
            assert peer.recv(9) == bytes(5)
        end = time.monotonic() + 60
        while process.is_alive() and time.monotonic() < end:
            time.sleep(0.1)
        assert process.exitcode == 0


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    asked = [
        {"question": "what is blue", "answers": [{"text": "sky", "answer_start": 4}]},
        {"question": "what is bad", "answers": []},
    ]
    squad = json.dumps(
        {"data": [{"paragraphs": [{"context": "the sky is blue", "qas": asked * 2}]}]}
    )
    for part in ("train", "dev"):
        (root / f"{part}-v2.0.json").write_text(squad)
        (root / f"{part}.tsv").write_bytes(
            b"\xef\xbb\xbfsentence\tlabel\r\n" + b'"good sky \t1\r\nbad sky\t0\r\n' * 2
        )
    for path in (root / part / kind for part in ("train", "val") for kind in ("black", "white")):
        path.mkdir(parents=True)
        for name in "ab":
            Image.new("RGB", (40, 30), path.name).save(path / f"{name}.png")
    return root


def training_of(model, folder, tmp_path, **settings):
    """The weights are a tiny model of the same architecture."""
    if model in CONFIGS:
        transformers.AutoModel.from_config(CONFIGS[model]()).save_pretrained(tmp_path)
        transformers.BertTokenizer(
            vocab={word: at for at, word in enumerate(WORDS)},
            model_input_names=["input_ids", "attention_mask"],
        ).save_pretrained(tmp_path)
    training = planned(**{"model": model, "data": str(folder), "batch_size": 2, **settings})[
        "plan"
    ]["training"]
    return {
        **training,
        "data": str(folder),
        "weights": str(tmp_path) if model in CONFIGS else "",
        "rate": 0.01,
    }


@pytest.mark.parametrize("model", ["vgg19", *CONFIGS])
def test_each_model_learns_its_task(model, folder, tmp_path):
    torch.manual_seed(0)
    work = models.prepare(training_of(model, folder, tmp_path), 2)
    built, losses = work.build(), []
    optimizer = (
        work.optimizer(built) if model != "vgg19" else torch.optim.SGD(built.parameters(), 1e-4)
    )
    for _ in range(3 if model == "vgg19" else 30):
        torch.manual_seed(0)
        loss, _ = work.score(built, work.training)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0]
    assert all(each.grad is not None for each in built.parameters()), "DDP waits for every gradient"
    if model == "bert":
        assert work.training["start_positions"].tolist() == [6, 0, 6, 0]
    if model == "vgg19":  # as the authors', with their 100 classes
        assert sum(each.numel() for each in built.parameters()) + 98 * 4097 == 39_327_652


@pytest.mark.parametrize("task", ["text", "cifar100", "squad", "sst2"])
def test_a_missing_data_set_is_named(task, tmp_path):
    with pytest.raises(Unfit, match="does not have the data set"):
        data.load(task, str(tmp_path), None, 8)


def test_a_batch_that_does_not_fit_is_refused(monkeypatch):
    monkeypatch.setattr(check, "free_memory", lambda: 800 << 20)
    check.check(planned()["plan"])
    with pytest.raises(Unfit, match=r"batches of 2000 needs about \d+ MiB, and 800 MiB are free"):
        check.check(planned(batch_size=2000)["plan"])


def test_the_originals_arguments_mean_what_they_say():
    def scheme(words):
        return original.options_from(
            f"-n 4 -nr 3 -bs 8 --tr_timeout 135 --dev eth1 {words}".split()
        ).scheme

    assert [
        scheme(each)
        for each in (
            "",
            "--algo OptiReduce -hd False",
            "--algo Optireduce -hd 1",
            "-cm nccl --algo Tree",
        )
    ] == ["gloo-ring", "optireduce", "optireduce-hadamard", "nccl-tree"]
    with pytest.raises(SystemExit):
        scheme("--algo Tree")
