"""Turn a data set's official download into the folder that tfsono's recipes read.

python datasets/prepare.py SET DOWNLOAD --out FOLDER
"""

import argparse
import csv
import json
import sys
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import nibabel
import numpy as np
from PIL import Image

from tfsono.data.labels.problems import Problems
from tfsono.data.labels.table import read_table
from tfsono.data.readers import read_image, read_volume
from tfsono.errors import InputError, printable
from tfsono.files import atomic_path, check_writable

HERE = Path(__file__).parent
FETAL_PLANES_SIZE = (640, 440)
FETAL_PLANES_LABELS = {
    "Trans-thalamic": "transthalamic",
    "Trans-ventricular": "transventricular",
    "Trans-cerebellum": "transcerebellar",
    "Fetal abdomen": "abdomen",
    "Fetal femur": "femur",
    "Fetal thorax": "thorax",
    "Fetal brain": "brain_other",
    "Maternal cervix": "other",
    "Other": "other",
}
EXPERT_CLASSES = ("CSP", "LV")
SAME_PICTURE_BITS = 10  # of a fingerprint's 64
HC18_SCALE = 0.75
CHAOS_LIVER = 63
CAMUS_SIZE = (224, 224)

Row = dict[str, Any]


class Download:
    """An unpacked download. Files are found by name, at any depth."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.paths = sorted(path for path in folder.rglob("*") if "__MACOSX" not in path.parts)
        self._by_name: dict[str, list[Path]] = {}
        for path in self.paths:
            self._by_name.setdefault(path.name, []).append(path)

    def find(self, *parts: str) -> Path:
        """The one file or folder whose path ends with these parts."""
        found = [path for path in self._by_name.get(parts[-1], []) if path.parts[-len(parts) :] == parts]
        if len(found) != 1:
            raise InputError(
                f"{self.folder}: needs one {'/'.join(parts)}, and holds {len(found)}; unpack the official "
                "download there, once"
            )
        return found[0]

    def table(self, name: str, key: str) -> dict[str, dict[str, str]]:
        """A CSV's rows, by the image in column `key`, without its extension."""
        path, problems, rows = self.find(name), Problems(), []
        with problems.at(path):
            rows = read_table(path, [key], problems)
        problems.raise_if_any()
        return {Path(cells[key]).stem: cells for _, cells in rows}


def fetal_planes(download: Download, splits: list[Row], out: Path) -> list[Row]:
    table = download.table("FETAL_PLANES_DB_data.csv", "image_name")
    expert_boxes = read_expert_boxes(download)
    rows, expert_frames, unmatched = [], [], 0
    for ours in splits:
        name = ours["name"]
        frame = resized(read_image(download.find("Images", f"{name}.png")), FETAL_PLANES_SIZE)
        turn = turn_to_match(frame, int(ours["fingerprint"], 16))
        unmatched += turn is None
        theirs = table[name]
        plane = theirs["brain_plane"] if theirs["brain_plane"].startswith("Trans") else theirs["plane"]
        boxes = expert_boxes.get(name)
        row = {
            "image": save_frame(resized(turned(frame, turn or 0), FETAL_PLANES_SIZE), out, name),
            "patient": theirs["patient_num"],
            "split": ours["split"],
            "label": FETAL_PLANES_LABELS[plane],
            "machine": theirs["us_machine"],
            "operator": theirs["operator"],
            "batch": ours["batch"],
            "expert_csp": "" if boxes is None else int(any(label == "CSP" for label, _ in boxes)),
        }
        rows.append(row)
        if boxes is not None and ours["in_expert_set"] == "1" and not turn:
            expert_frames.append((row, boxes))
    for split in {row["split"] for row, _ in expert_frames}:
        write_expert_boxes(
            out / f"expert_{split}.json", [one for one in expert_frames if one[0]["split"] == split]
        )
    if unmatched:
        print(f"{unmatched} frames do not look like those that were boxed; check them", file=sys.stderr)
    if not expert_boxes:
        print(
            "No Trans-*-COCO.zip of Alzubaidi et al. was found: expert labels are left out", file=sys.stderr
        )
    return rows


def fingerprint(frame: np.ndarray) -> int:
    """Which of 8x8 cells are brighter than the median one. It survives resizing and JPEG."""
    cells = cv2.resize(frame.astype(np.float32), (8, 8), interpolation=cv2.INTER_AREA)
    return int.from_bytes(np.packbits(cells > np.median(cells) + 1).tobytes())


def turned(frame: np.ndarray, turn: int) -> np.ndarray:
    """One of the eight mirrorings and quarter turns; 0 is none."""
    return np.ascontiguousarray(np.rot90(frame.T if turn >= 4 else frame, turn % 4))


def turn_to_match(frame: np.ndarray, wanted: int) -> int | None:
    """Our frames came from mirrors, which had turned a few. Our boxes fit only the turned frame."""
    differences = [(fingerprint(turned(frame, turn)) ^ wanted).bit_count() for turn in range(8)]
    best = int(np.argmin(differences))
    turn = best if differences[0] > 2 * differences[best] + 2 else 0
    return turn if differences[turn] <= SAME_PICTURE_BITS else None


def read_expert_boxes(download: Download) -> dict[str, list[tuple[str, list[float]]]]:
    """Alzubaidi et al.'s boxes by frame, as COCO boxes in our frames' pixels."""
    boxes: dict[str, list[tuple[str, list[float]]]] = {}
    for path in download.paths:
        if not (path.name.lower().startswith("trans") and path.name.lower().endswith("coco.zip")):
            continue
        with zipfile.ZipFile(path) as archive:
            coco = json.loads(
                archive.read(min(name for name in archive.namelist() if name.endswith(".json")))
            )
        labels = {category["id"]: category["name"].upper() for category in coco["categories"]}
        images = {image["id"]: image for image in coco["images"]}
        boxes |= {Path(image["file_name"]).stem: [] for image in images.values()}
        for annotation in coco["annotations"]:
            image, label = images[annotation["image_id"]], labels[annotation["category_id"]]
            scale = np.tile(np.divide(FETAL_PLANES_SIZE, (image["width"], image["height"])), 2)
            if label in EXPERT_CLASSES:
                boxes[Path(image["file_name"]).stem].append(
                    (label, (scale * annotation["bbox"]).round(1).tolist())
                )
    return boxes


def write_expert_boxes(path: Path, frames: Sequence[tuple[Row, list[tuple[str, list[float]]]]]) -> None:
    width, height = FETAL_PLANES_SIZE
    coco: dict[str, Any] = {
        "info": {"description": "CSP and lateral ventricle boxes by Alzubaidi et al. 2023, CC BY 4.0"},
        "categories": [{"id": index, "name": name} for index, name in enumerate(EXPERT_CLASSES, 1)],
        "images": [],
        "annotations": [],
    }
    for image_id, (row, boxes) in enumerate(frames, 1):
        fields = {"file_name": row["image"], "patient": row["patient"], "plane": row["label"]}
        coco["images"].append({"id": image_id, "width": width, "height": height, **fields})
        for label, box in boxes:
            ids = {
                "id": len(coco["annotations"]) + 1,
                "image_id": image_id,
                "category_id": EXPERT_CLASSES.index(label) + 1,
            }
            coco["annotations"].append({**ids, "bbox": box, "area": box[2] * box[3], "iscrowd": 0})
    path.write_text(json.dumps(coco), encoding="utf-8")


def hc18(download: Download, splits: list[Row], out: Path) -> list[Row]:
    table = download.table("training_set_pixel_size_and_HC.csv", "filename")
    (out / "masks").mkdir()
    rows = []
    for ours in splits:
        name = ours["name"]
        frame = read_image(download.find("training_set", f"{name}.png"))
        size = round(frame.shape[1] * HC18_SCALE), round(frame.shape[0] * HC18_SCALE)
        outline = read_image(download.find("training_set", f"{name}_Annotation.png")) > 127
        Image.fromarray(filled_ellipse(outline, size)).save(out / "masks" / f"{name}.png")
        rows.append(
            {
                "image": save_frame(resized(frame, size), out, name),
                "mask": f"masks/{name}.png",
                "patient": int(name.partition("_")[0]),
                "split": ours["split"],
                "pixel_size_mm": round(float(table[name]["pixel_size_mm"]) / HC18_SCALE, 6),
                "hc_mm": table[name]["head_circumference_mm"],
            }
        )
    return rows


def filled_ellipse(outline: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """The inside of the ellipse that was drawn, at another size. The frame's edge may cut the outline."""
    (x, y), (width, height), degrees = cv2.fitEllipse(np.argwhere(outline)[:, ::-1].astype(np.float32))
    columns = (np.arange(size[0]) + 0.5) * outline.shape[1] / size[0] - 0.5
    rows = (np.arange(size[1]) + 0.5) * outline.shape[0] / size[1] - 0.5
    level = (columns - x + 1j * (rows[:, None] - y)) * np.exp(-1j * np.radians(degrees))
    return np.hypot(level.real / width, level.imag / height) <= 0.5


def chaos_t2(download: Download, splits: list[Row], out: Path) -> list[Row]:
    rows = []
    for ours in splits:
        series = download.find("MR", ours["name"], "T2SPIR", "DICOM_anon")
        volume = read_volume(series)
        files, masks = sorted(volume.files), sorted((series.parent / "Ground").glob("*.png"))
        if len(masks) != len(files):
            raise InputError(f"{series.parent}: has {len(files)} slices and {len(masks)} masks")
        # A mask lies as its DICOM file's pixels do, and the grid's slices run along their normal.
        along_normal = volume.files[::-1] if 0 in volume.flipped_axes else volume.files
        liver = np.stack([read_image(masks[files.index(file)]) == CHAOS_LIVER for file in along_normal]).T
        image, mask = (f"{int(ours['name']):02d}_{kind}.nii.gz" for kind in ("t2", "liver"))
        nibabel.save(nibabel.Nifti1Image(volume.to_input_grid(volume.voxels), volume.affine), out / image)
        nibabel.save(nibabel.Nifti1Image(liver.astype(np.uint8), volume.affine), out / mask)
        rows.append({"image": image, "mask": mask, "patient": ours["name"], "split": ours["split"]})
    return rows


def african_planes(download: Download, splits: list[Row], out: Path) -> list[Row]:
    table = download.table("African_planes_database.csv", "filename")
    rows = []
    for ours in splits:
        name = ours["name"]
        image, theirs = save_frame(read_image(download.find(f"{name}.png")), out, name), table[name]
        rows.append(
            {
                "image": image,
                "patient": f"{theirs['center']}_{int(theirs['patient_num'])}",
                "split": ours["split"],
                "label": theirs["plane"].removeprefix("Fetal "),
                "country": theirs["center"],
            }
        )
    return rows


def camus(download: Download, splits: list[Row], out: Path) -> list[Row]:
    rows = []
    for ours in splits:
        name = ours["name"]
        patient, view, _ = name.removeprefix("patient").split("_")
        stored: Any = nibabel.load(download.find(f"{name}.nii.gz"))
        frame = stored.get_fdata().squeeze().T.clip(0, 255).astype(np.uint8)
        image = save_frame(resized(frame, CAMUS_SIZE), out, name)
        rows.append({"image": image, "patient": int(patient), "split": ours["split"], "label": view})
    return rows


SETS: dict[str, Callable[[Download, list[Row], Path], list[Row]]] = {
    convert.__name__: convert for convert in (fetal_planes, hc18, chaos_t2, african_planes, camus)
}


def resized(frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return np.array(Image.fromarray(frame).resize(size, Image.Resampling.LANCZOS))


def save_frame(frame: np.ndarray, out: Path, name: str) -> str:
    (out / "images").mkdir(exist_ok=True)
    Image.fromarray(frame).save(out / "images" / f"{name}.jpg", quality=95)
    return f"images/{name}.jpg"


def copy_boxes(source: Path, rows: list[Row], out: Path) -> None:
    """Our model-labelled boxes. A `plane` of null stands for the data set's own label."""
    labels = {row["image"]: row.get("label") for row in rows}
    for path in source.glob("structures_*.json"):
        coco = json.loads(path.read_text(encoding="utf-8"))
        for image in coco["images"]:
            if "plane" in image and image["plane"] is None:
                image["plane"] = labels[image["file_name"]]
        (out / path.name).write_text(json.dumps(coco), encoding="utf-8")


def prepare(name: str, download: Path, out: Path) -> None:
    check_writable(out)
    with (HERE / name / "splits.csv").open(encoding="utf-8", newline="") as stream:
        splits = list(csv.DictReader(stream))
    with atomic_path(out) as draft:
        draft.mkdir()
        try:
            rows = SETS[name](Download(download), splits, draft)
        except KeyError as error:
            raise InputError(f"{download}: its labels lack {error}; is it the official download?") from None
        with (draft / "labels.csv").open("w", encoding="utf-8", newline="") as stream:
            writer = csv.DictWriter(stream, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        copy_boxes(HERE / name, rows, draft)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("set", choices=SETS)
    parser.add_argument("download", type=Path, metavar="DOWNLOAD", help="the folder that it is unpacked in")
    parser.add_argument("--out", type=Path, required=True, metavar="FOLDER", help="a new folder to write")
    args = parser.parse_args(argv)
    try:
        if args.out.exists():
            raise InputError(f"{args.out}: already exists; choose a new folder")
        prepare(args.set, args.download, args.out)
    except (InputError, OSError) as error:
        print(f"prepare: {printable(str(error))}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
