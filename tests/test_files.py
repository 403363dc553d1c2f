import errno
import subprocess
import sys

import pytest

from tfsono import InputError, cli
from tfsono.files import atomic_path, check_writable


def test_a_target_is_tried_before_the_work_and_nothing_is_left(tmp_path):
    check_writable(tmp_path / "new" / "model.keras")
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    for name, cause in [
        ("file/model.keras", "Not a directory"),
        ("x" * 300, "too long"),
        (".", "is a folder"),
    ]:
        with pytest.raises(InputError, match=cause):
            check_writable(tmp_path / name, overwrite=True)
    with pytest.raises(InputError, match="already exists"):
        check_writable(tmp_path / "file")


@pytest.mark.parametrize(
    "error",
    [OSError(errno.ENOSPC, "No space left on device"), RuntimeError("errno = 28, 'No space left on device'")],
)
def test_a_full_disk_names_the_target_and_keeps_the_old_file(error, tmp_path, monkeypatch, capsys):
    target = tmp_path / "a\x1b.keras"
    target.write_text("old")

    def run(_):
        with atomic_path(target, overwrite=True) as draft:
            draft.write_text("ne")
            raise error

    monkeypatch.setattr("tfsono.commands.entries.run", run)
    assert cli.main(["list"]) == 1
    assert capsys.readouterr().err == f"tfsono: {tmp_path}/a\\x1b.keras: No space left on device\n"
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_standard_output_gives_one_line():
    with open("/dev/full", "w") as full:  # noqa: PTH123
        done = subprocess.run(
            [sys.executable, "-m", "tfsono", "list"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert done.returncode == 1
    assert done.stderr.startswith("tfsono: standard output") and done.stderr.count("\n") == 1


def test_a_usage_error_spells_out_control_characters(capsys):
    with pytest.raises(SystemExit):
        cli.main(["list", "\x1b[2J.png"])
    assert "\\x1b[2J.png" in capsys.readouterr().err
