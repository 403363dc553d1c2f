"""The torchvision detectors that `detectors.py` times. It runs in the environment of `make peers`.

Prints milliseconds by name as JSON: each in channels-last layout, and in both precisions. `--train` adds a
training step.
"""

import json
import sys
from functools import partial

import numpy as np
import torch
from timing import median_ms
from torchvision.models import detection, vgg16
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.rpn import AnchorGenerator

CLASSES = 6
TRAINING_BATCH = 4


def vgg16_faster_rcnn() -> torch.nn.Module:
    """At 288x384, with VGG16's own head and 300 regions. Blocks 1 and 2 are frozen, as is usual."""
    trunk = vgg16().features[:-1]
    trunk.out_channels = 512
    trunk[:10].requires_grad_(False)
    return detection.FasterRCNN(
        trunk,
        min_size=288,
        max_size=384,
        rpn_anchor_generator=AnchorGenerator(((24, 40, 64),), ((0.35, 0.6, 1.0),)),
        rpn_post_nms_top_n_test=300,
        box_head=TwoMLPHead(512 * 49, 4096),
        box_predictor=FastRCNNPredictor(4096, CLASSES),
        box_batch_size_per_image=128,
    )


def predict(model: torch.nn.Module, frame: np.ndarray) -> None:
    with torch.inference_mode():
        model([torch.from_numpy(frame).permute(2, 0, 1).float() / 255])


def train_step(model: torch.nn.Module, optimizer: torch.optim.Optimizer, frame: np.ndarray) -> None:
    images = [torch.from_numpy(frame).permute(2, 0, 1).float() / 255] * TRAINING_BATCH
    targets = [
        {"boxes": torch.tensor([[400.0, 300, 520, 420]]), "labels": torch.tensor([1])}
    ] * TRAINING_BATCH
    optimizer.zero_grad()
    sum(model(images, targets).values()).backward()
    optimizer.step()


def main() -> None:
    frame = np.load(sys.argv[1])
    torch.manual_seed(0)
    vgg = vgg16_faster_rcnn().to(memory_format=torch.channels_last)
    mobile = detection.fasterrcnn_mobilenet_v3_large_320_fpn(weights_backbone=None, num_classes=CLASSES)
    mobile = mobile.to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(
        [weight for weight in vgg.parameters() if weight.requires_grad], 1e-6, fused=True
    )
    times: dict[str, dict[str, float]] = {}
    for precision in ("float32", "bfloat16"):
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16"):
            times[precision] = {
                "vgg16": median_ms(partial(predict, vgg.eval(), frame)),
                "mobilenet": median_ms(partial(predict, mobile.eval(), frame)),
            }
        if "--train" not in sys.argv:
            continue
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bfloat16", cache_enabled=False):
            times[precision]["vgg16 step"] = median_ms(partial(train_step, vgg.train(), optimizer, frame))
    print(json.dumps(times))


if __name__ == "__main__":
    main()
