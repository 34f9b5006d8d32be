"""How perftest's failures are met, with a script in its place."""

import time

import pytest

from module_utils.core import commands
from module_utils.rdma import rates

ROW = (
    " #bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]\n 65536 9 0.00 12.5 0.1\n"
)


def write(monkeypatch, is_client, *outcomes):
    left = [commands.Outcome(*each) for each in outcomes]
    monkeypatch.setattr(commands, "system", lambda *_, **__: left.pop(0))
    step = {
        "own": {"device": "d", "port": 1, "is_ethernet": True},
        "address": "192.0.2.1",
        "is_client": is_client,
    }
    return rates._perftest("ib_write_bw", step, 1, [], 0, time.monotonic() + 60)


def test_both_ends_try_again_when_the_second_connection_is_turned_away(monkeypatch):
    assert (
        write(monkeypatch, True, (1, " #bytes\nEvent: RDMA_CM_EVENT_REJECTED; error: 8."), (0, ROW))
        == ROW
    )
    assert write(monkeypatch, False, (None, ""), (0, ROW)) == ROW


def test_a_failure_in_the_transfer_is_not_tried_again(monkeypatch):
    with pytest.raises(rates.Failed, match="Failed status 12"):
        write(monkeypatch, True, (1, " #bytes\nFailed status 12"), (0, ROW))
