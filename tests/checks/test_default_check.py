"""Damages a staged result before it is checked, and sees the default check stop it."""

import shutil

import pytest

from tests.checks.damage import DAMAGE
from trimbed.checks import result as editing
from trimbed.edits.trim import editor as trim_edit
from trimbed.edits.trim import required


@pytest.mark.parametrize("kind", DAMAGE)
def test_damage_is_caught(kind, cli, checkpoints, corpus_file, tmp_path, monkeypatch):
    source = shutil.copytree(checkpoints("byte_level"), tmp_path / "source")
    (source / "LICENSE").write_text("terms")
    (check, damage), real_check = DAMAGE[kind], editing.check_staged

    def damage_then_check(stored, edit, folder, finish_writing):
        finish_writing()
        damage(folder)
        return real_check(stored, edit, folder, finish_writing)

    monkeypatch.setattr(editing, "check_staged", damage_then_check)
    status, _, err = cli("trim", source, "--corpus", corpus_file, "-o", tmp_path / "results/out")
    assert status == 1 and f"{check}: " in err
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize(
    ("family", "fault", "check"),
    [
        ("byte_level", (required.KeepSet, "_missing_parts", lambda self, ids: set()), "reachability"),
        ("wordpiece", (required, "spelling_ids", lambda *arguments: set()), "spelling"),
        ("unigram", (required, "_rules", lambda *arguments: []), "tokenization"),
        ("unigram", (trim_edit, "renumber", lambda spec, id_map: spec), "tokenizer"),
    ],
)
def test_a_faulty_selection_is_caught(family, fault, check, cli, checkpoints, tmp_path, monkeypatch):
    monkeypatch.setattr(*fault)
    status, _, err = cli("trim", checkpoints(family), "--keep-text", "the mountain", "-o", tmp_path / "out")
    assert status == 1 and f"{check}: " in err
