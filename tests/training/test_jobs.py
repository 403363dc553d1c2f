"""What `tfsono train` accepts, and when it resumes. None of this needs TensorFlow."""

import cv2
import numpy as np
import pytest

from tfsono.cli import main
from tfsono.data.labels import read_masks
from tfsono.registry import RECIPES
from tfsono.training.recipes import FLAGS, Job


@pytest.mark.parametrize("recipe", RECIPES)
def test_an_option_that_a_recipe_does_not_read_is_refused(recipe, tmp_path, capsys):
    assert set(RECIPES[recipe].options) <= set(FLAGS)
    for option in set(FLAGS) - set(RECIPES[recipe].options):
        assert main(["train", recipe, "labels", "--out", str(tmp_path / "m.keras"), FLAGS[option], "1"]) == 1
        assert f"takes no {FLAGS[option]};" in capsys.readouterr().err


def save(path, grey):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), np.tri(16, dtype=np.uint8) * grey)


def test_a_changed_label_folder_gets_another_checkpoint(tmp_path):
    save(tmp_path / "normal/a.png", 1)
    save(tmp_path / "abnormal/b.png", 1)
    job = Job(tmp_path, tmp_path / ".work")
    first = job.checkpoint("network")
    (tmp_path / "train.log").write_text("step 100")
    assert job.checkpoint("network") == first
    (tmp_path / "normal/a.png").rename(tmp_path / "abnormal/a.png")
    assert job.checkpoint("network") != first


def test_a_changed_file_that_the_labels_name_gets_another_checkpoint(tmp_path):
    def checkpoint():
        job = Job(tmp_path / "labels.csv", tmp_path / ".work")
        job.train_records(read_masks)
        return job.checkpoint("unet")

    save(tmp_path / "a.png", 9)
    save(tmp_path / "a_mask.png", 255)
    (tmp_path / "labels.csv").write_text("image,mask\na.png,a_mask.png\n")
    first = checkpoint()
    assert checkpoint() == first
    save(tmp_path / "a_mask.png", 0)
    assert checkpoint() != first


@pytest.mark.parametrize(
    "command",
    ["train resnet18 labels --out {}/m.keras", "export head_unet {}", "evaluate a b --refit {}/m.keras"],
)
def test_a_target_that_cannot_be_written_is_refused_before_any_work(command, tmp_path, capsys, monkeypatch):
    name = command.split()[0]
    monkeypatch.setattr(f"tfsono.commands.{name}.start_tensorflow_quietly", pytest.fail)
    (tmp_path / "file").touch()
    assert main(command.format(tmp_path / "file").split()) == 1
    assert "cannot be written" in capsys.readouterr().err
