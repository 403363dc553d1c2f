import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.xdist_group("distributed")


def start(kind, **environment):
    command = [sys.executable, "-m", "tests.detection.distributed_worker", kind]
    root = Path(__file__).parents[2]
    return subprocess.Popen(
        command, cwd=root, env=os.environ | environment, stdout=subprocess.PIPE, text=True
    )


def losses_of(*processes):
    try:
        return [json.loads(process.communicate(timeout=300)[0].splitlines()[-1]) for process in processes]
    finally:
        for process in processes:
            process.kill()


@pytest.fixture(scope="module")
def single_device_losses():
    (losses,) = losses_of(start("single"))
    assert losses[1] != pytest.approx(losses[0], rel=5e-3)  # training moves it by more than the tolerance
    return losses


def test_mirrored_strategy_matches_one_device(single_device_losses):
    assert losses_of(start("mirrored"))[0] == pytest.approx(single_device_losses, rel=1e-3)


def test_two_workers_match_one_device(single_device_losses):
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        cluster = {"worker": [f"127.0.0.1:{server.getsockname()[1]}" for server in (first, second)]}
    configs = [
        json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}}) for index in range(2)
    ]
    for losses in losses_of(*(start("workers", TF_CONFIG=config) for config in configs)):
        assert losses == pytest.approx(single_device_losses, rel=1e-3)
