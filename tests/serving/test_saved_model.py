import base64
import contextlib
import json
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import cv2
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import tfsono
from tests.zoo_cases import CASES, head_frames
from tfsono.data.readers import read_image
from tfsono.serving.decoding import decode_frame

pytestmark = pytest.mark.xdist_group("serving")
FRAME = head_frames()[0, ..., 0]
COLOUR = np.dstack([FRAME, FRAME[::-1], FRAME[:, ::-1]])


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    model = tfsono.zoo.build("yolov2", precision="float32", **CASES["yolov2"].settings)
    folder = tmp_path_factory.mktemp("head")
    (folder / "9").mkdir()
    return model, tfsono.serving.export(model, folder)


@pytest.mark.parametrize(
    ("pixels", "kind"),
    [
        (FRAME, "png"),
        (FRAME, "jpeg"),
        (COLOUR, "png"),
        (COLOUR, "jpeg"),
        (COLOUR, "bmp"),
        (np.dstack([COLOUR, FRAME]), "png"),
        (np.dstack([FRAME, FRAME[::-1]]), "png"),
        (np.arange(4096, dtype="uint16").reshape(64, 64), "png"),
        (np.arange(65536, dtype="uint16").reshape(256, 256), "png"),
    ],
)
def test_an_export_decodes_files_as_the_reader_does(pixels, kind, tmp_path):
    path = tmp_path / f"frame.{kind}"
    Image.fromarray(pixels).save(path)
    decoded = decode_frame(tf.constant(path.read_bytes()), "uint8")[..., 0]
    np.testing.assert_allclose(np.int16(decoded), read_image(path), atol=1)


def test_an_export_is_the_next_version_with_warmup_requests(exported):
    _, folder = exported
    assert sorted(path.name for path in folder.parent.iterdir()) == ["10", "9"]
    assert len(list(tf.data.TFRecordDataset(folder / "assets.extra" / "tf_serving_warmup_requests"))) == 2


def test_saved_model_cli_runs_the_default_signature(exported, tmp_path):
    model, folder = exported
    np.save(tmp_path / "files.npy", np.array([cv2.imencode(".png", FRAME)[1].tobytes()]))
    command = [
        Path(sys.executable).with_name("saved_model_cli"),
        "run",
        "--dir",
        folder,
        "--tag_set",
        "serve",
    ]
    command += [
        "--signature_def",
        "serving_default",
        "--inputs",
        f"images={tmp_path / 'files.npy'}",
        "--outdir",
        tmp_path,
    ]
    subprocess.run(command, check=True, capture_output=True)
    np.testing.assert_allclose(
        np.load(tmp_path / "confidence.npy"), model.predict(FRAME)["confidence"], atol=1e-6
    )


@pytest.mark.skipif(
    not shutil.which("tensorflow_model_server"), reason="tensorflow_model_server is not on PATH"
)
def test_a_model_server_answers_over_rest(exported, tmp_path):
    model, folder = exported
    shutil.copytree(folder, tmp_path / "1")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--port=0", f"--rest_api_port={port}", "--model_name=head", f"--model_base_path={tmp_path}"]
    body = {"instances": [{"b64": base64.b64encode(cv2.imencode(".png", FRAME)[1]).decode()}]}
    answer = None
    with subprocess.Popen(["tensorflow_model_server", *options]) as server:
        try:
            for _ in range(60):
                with contextlib.suppress(OSError):
                    url = f"http://127.0.0.1:{port}/v1/models/head:predict"
                    answer = json.load(urllib.request.urlopen(url, json.dumps(body).encode()))
                    break
                time.sleep(1)
        finally:
            server.kill()
    np.testing.assert_allclose(
        answer["predictions"][0]["confidence"], model.predict(FRAME)["confidence"][0], atol=1e-5
    )
