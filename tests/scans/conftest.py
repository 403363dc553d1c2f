import pytest

from tfsono import cli


@pytest.fixture
def command(monkeypatch, capsys):
    """Run `tfsono` in this process with a fake model: gives (status, stdout, stderr)."""
    from tests.scans.fakes import FakeDetector

    def run(*arguments, model=None):
        monkeypatch.setattr("tfsono.assess.head_verdict.model_for", lambda *_: model or FakeDetector())
        for module in ("scans", "demo"):
            monkeypatch.setattr(f"tfsono.commands.{module}.start_quietly_for", lambda *_: None)
        status = cli.main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
