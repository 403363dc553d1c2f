import pytest

from tfsono.commands.startup import warn_of_unused_gpu


@pytest.mark.parametrize(
    ("listing", "visible", "warns"),
    [
        ("GPU 0: Tesla T4", "0", True),
        ("GPU 0: Tesla T4", "-1", False),
        ("No devices", "0", False),
        (None, "0", False),
    ],
)
def test_an_unused_gpu_is_mentioned_on_stderr(tmp_path, monkeypatch, capsys, listing, visible, warns):
    if listing:
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho {listing}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    warn_of_unused_gpu()
    out, err = capsys.readouterr()
    assert (out, "gpu extra" in err) == ("", warns)
