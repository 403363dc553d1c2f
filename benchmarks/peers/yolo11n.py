"""YOLO11n on OpenVINO, from a frame to its boxes, with OpenCV's resizing and suppression.

python -m peers.yolo11n FOLDER FRAME.npy [IMAGE ...]

FOLDER is what `yolo11n_training.py` wrote. For each number format it prints, as JSON, the milliseconds for
the RGB frame and the detections in the images.
"""

import json
import sys
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import openvino
from openvino.preprocess import PrePostProcessor
from timing import median_ms

SIZE = (224, 320)
BORDER_GREY = 114
SUPPRESSION_IOU = 0.7
# Ultralytics' own: for use, and for measuring mAP.
USUAL_CONFIDENCE, LEAST_CONFIDENCE = 0.25, 0.001


def compiled(path: Path) -> openvino.InferRequest:
    """It takes uint8 frames, which OpenVINO scales. Float runs in bfloat16 where the CPU has it."""
    core = openvino.Core()
    steps = PrePostProcessor(core.read_model(path))
    steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
    steps.input().model().set_layout(openvino.Layout("NCHW"))
    steps.input().preprocess().convert_element_type(openvino.Type.f32).scale(255)
    return core.compile_model(steps.build(), "CPU", {"PERFORMANCE_HINT": "LATENCY"}).create_infer_request()


def detect(request: openvino.InferRequest, frame: np.ndarray, least: float) -> tuple[np.ndarray, ...]:
    """Boxes as xyxy in the frame's pixels, labels and confidences."""
    scale = min(np.divide(SIZE, frame.shape[:2]))
    small = cv2.resize(frame, None, fx=scale, fy=scale)
    top, left = np.subtract(SIZE, small.shape[:2]) // 2
    canvas = np.full((1, *SIZE, 3), BORDER_GREY, np.uint8)
    canvas[0, top : top + small.shape[0], left : left + small.shape[1]] = small
    raw = request.infer(canvas, share_inputs=True, share_outputs=True)[0][0]
    labels, cells = np.nonzero(raw[4:] >= least)
    confidence, sizes = raw[4 + labels, cells], raw[2:4, cells].T / scale
    corners = (raw[:2, cells].T - (left, top)) / scale - sizes / 2
    kept = list(
        cv2.dnn.NMSBoxesBatched(np.hstack([corners, sizes]), confidence, labels, least, SUPPRESSION_IOU)
    )
    return np.hstack([corners, corners + sizes])[kept], labels[kept], confidence[kept]


def main() -> None:
    frame, results = np.load(sys.argv[2]), {}
    for name in ("float", "int8"):
        request = compiled(Path(sys.argv[1], f"{name}.xml"))
        images = (cv2.imread(path, cv2.IMREAD_COLOR_RGB) for path in sys.argv[3:])
        results[name] = {
            "ms": median_ms(partial(detect, request, frame, USUAL_CONFIDENCE)),
            "detections": [detect(request, image, LEAST_CONFIDENCE) for image in images],
        }
    print(json.dumps(results, default=np.ndarray.tolist))


if __name__ == "__main__":
    main()
