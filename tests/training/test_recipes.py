"""Every recipe runs for two steps on generated scans, and gives a model that loads and predicts."""

import nibabel
import numpy as np
import pytest

import tfsono
from tests.planes.drawings import SHAPES, drawings, write_labelled
from tests.zoo_cases import liver_frames
from tfsono.cli import main
from tfsono.data import abdomen_phantom
from tfsono.registry import RECIPES
from tfsono.zoo.audit import table as audit
from tfsono.zoo.head import table as head

# These families' own tests train with each of their recipes.
NAMES = [name for name in RECIPES if name not in head.RECIPES | audit.RECIPES]
MORE_OPTIONS = {"tuned_planes": ["--start", "fetal_planes_cnn"]}


def write_slices(folder):
    rows = ["image,slice,mask,patient,split"]
    for patient, split in enumerate(("train", "val")):
        phantom = abdomen_phantom(patient)
        for name, plane in (("t2", phantom.image), ("liver", phantom.liver)):
            volume = nibabel.Nifti1Image(np.float32([plane]).T, np.diag([-1.6, -1.6, 9, 1]))
            nibabel.save(volume, folder / f"{split}_{name}.nii")
        rows.append(f"{split}_t2.nii,0,{split}_liver.nii,{patient},{split}")
    (folder / "slices.csv").write_text("\n".join(rows))
    return folder / "slices.csv"


@pytest.mark.parametrize("recipe", NAMES)
def test_a_recipe_runs(recipe, tmp_path, monkeypatch):
    for module in ("planes", "plane_entries"):
        monkeypatch.setattr(f"tfsono.training.{module}.BATCH_SIZE", 2)
    is_liver, out = recipe.startswith("liver"), tmp_path / "out" / "model.keras"
    labels = write_slices(tmp_path) if is_liver else write_labelled(tmp_path, 9)
    steps = ["--steps", "2"] if "steps" in RECIPES[recipe].options else []
    assert main(["train", recipe, str(labels), "--out", str(out), *steps, *MORE_OPTIONS.get(recipe, [])]) == 0
    assert list(out.parent.iterdir()) == [out]  # and no checkpoint is left
    model = tfsono.zoo.load(out)
    assert is_liver or model.classes == list(SHAPES)
    outputs = model.predict(liver_frames()[:1] if is_liver else drawings(1)[0])
    assert all(len(value) == 1 and np.isfinite(value).all() for value in outputs.values())
