"""torchvision's VGG16 Faster R-CNN, cut down to the work that `transthalamic_frcnn` does. It is untrained.

python -m peers.faster_rcnn FRAME.npy

For each setup it prints, as JSON, the milliseconds from the RGB frame to boxes in each precision.
"""

import json
import sys
from functools import partial

import cv2
import numpy as np
import torch
from timing import median_ms
from torchvision.models import detection, vgg
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.rpn import AnchorGenerator

# The whole frame, with about as many pixels across a usual head as our crop has; and that crop's own size.
FRAME, CROP = (240, 320), (144, 192)
VGG16 = (64, 64, "M", 128, 128, "M", 256, 256, 256, "M", 512, 512, 512, "M", 512, 512, 512)
PRUNED = (32, 48, "M", 80, 96, "M", 160, 176, 192, "M", 320, 320, 512, "M", 256, 256, 512)  # as ours is
SETUPS = {"240x320": (FRAME, VGG16), "144x192": (CROP, VGG16), "240x320, pruned as ours": (FRAME, PRUNED)}
CLASSES, REGIONS, HEAD_WIDTH = 6, 48, 256


def faster_rcnn(size: tuple[int, int], filters: tuple[int | str, ...]) -> torch.nn.Module:
    trunk = vgg.make_layers(list(filters))
    trunk.out_channels = 512
    model = detection.FasterRCNN(
        trunk,
        min_size=size[0],
        max_size=size[1],
        size_divisible=16,
        rpn_anchor_generator=AnchorGenerator(((24, 40, 64),), ((0.35, 0.6, 1.0),)),
        rpn_pre_nms_top_n_test=300,
        rpn_post_nms_top_n_test=REGIONS,
        box_head=TwoMLPHead(512 * 49, HEAD_WIDTH),
        box_predictor=FastRCNNPredictor(HEAD_WIDTH, CLASSES),
    )
    return model.to(memory_format=torch.channels_last).eval()


def predict(model: torch.nn.Module, frame: np.ndarray, size: tuple[int, int]) -> None:
    small = cv2.resize(frame, size[::-1])  # faster than the model's own resizing
    model([torch.from_numpy(small).permute(2, 0, 1).float() / 255])


def main() -> None:
    frame, times = np.load(sys.argv[1]), {}
    torch.manual_seed(0)
    for name, (size, filters) in SETUPS.items():
        work = partial(predict, faster_rcnn(size, filters), frame, size)
        for precision in ("float32", "bfloat16"):
            with torch.no_grad(), torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
                times.setdefault(name, {})[precision] = median_ms(work)
    print(json.dumps(times))


if __name__ == "__main__":
    main()
