import os

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"
# Test processes run side by side, and threads that spin for a busy core slow them all.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, settings

from tests import tiny

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def checkpoints(tmp_path_factory):
    """`checkpoints(family)` is a tiny model's folder, shared between tests and so not to be changed."""
    root = tmp_path_factory.mktemp("checkpoints")

    def folder(family):
        return root / family if (root / family).exists() else tiny.save_checkpoint(family, root / family)

    return folder


@pytest.fixture
def corpus_file(tmp_path):
    return tiny.write_jsonl(tmp_path / "corpus.jsonl", tiny.sentences(400, tiny.ENGLISH))


@pytest.fixture
def cli(capsys, monkeypatch):
    """Runs the command line in this process, and gives its exit status, stdout and stderr."""
    from trimbed.cli.app import app
    from trimbed.progress import show_progress

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            app([str(argument) for argument in arguments], prog_name="trimbed")
        show_progress(False)
        return (stop.value.code, *capsys.readouterr())

    return run
