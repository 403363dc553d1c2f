"""Trains YOLO11n through Ultralytics' own trainer, and converts it for OpenVINO, in float and in int8.

python -m peers.yolo11n_training FOLDER EPOCHS START

FOLDER holds `data.yaml`, and gets `float.xml` and `int8.xml`. START is `yolo11n.yaml` to train from scratch,
or the path of Ultralytics' pretrained `yolo11n.pt`.
"""

import os
import shutil
import sys
from pathlib import Path
from typing import Any

import matplotlib
import torch
from peers.yolo11n import SIZE

BATCH = 8


def speed_up(trainer: Any) -> None:
    """Channels last and bfloat16, which Ultralytics turns on for GPUs alone."""
    predict = trainer.model.to(memory_format=torch.channels_last).predict

    def in_bfloat16(images: torch.Tensor) -> Any:
        with torch.autocast("cpu", torch.bfloat16, enabled=torch.cpu._is_avx512_bf16_supported()):
            outputs = predict(images.contiguous(memory_format=torch.channels_last))
        return {key: value.float() if torch.is_tensor(value) else value for key, value in outputs.items()}

    trainer.model.predict = in_bfloat16


def main() -> None:
    folder, epochs, start = Path(sys.argv[1]).resolve(), int(sys.argv[2]), sys.argv[3]
    # Ultralytics downloads a font for its plots unless it finds one among its settings.
    os.environ["YOLO_CONFIG_DIR"] = str(folder)
    (folder / "Ultralytics").mkdir(exist_ok=True)
    shutil.copy(
        Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), folder / "Ultralytics/Arial.ttf"
    )
    from ultralytics import YOLO

    model, data = YOLO(start), folder / "data.yaml"
    model.add_callback("on_train_start", speed_up)
    # Its defaults suit hundreds of epochs. A short run needs a step for every batch, and no mosaics.
    schedule = {"optimizer": "AdamW", "lr0": 2e-3, "warmup_epochs": 1, "warmup_bias_lr": 0.0, "nbs": BATCH}
    augmentation = {"mosaic": 0.0, "scale": 0.25, "flipud": 0.25, "hsv_h": 0.0, "hsv_s": 0.0}
    model.train(
        data=data,
        epochs=epochs,
        imgsz=max(SIZE),
        rect=True,
        batch=BATCH,
        amp=False,
        device="cpu",
        cache="ram",
        val=False,
        plots=False,
        project=folder,
        exist_ok=True,
        **schedule,
        **augmentation,
    )
    for name, options in (("float", {}), ("int8", {"quantize": 8, "data": data})):
        converted = Path(model.export(format="openvino", imgsz=SIZE, **options))
        for suffix in (".xml", ".bin"):
            shutil.copy(next(converted.glob(f"*{suffix}")), folder / f"{name}{suffix}")


if __name__ == "__main__":
    main()
