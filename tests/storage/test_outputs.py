import pytest

from paratok.errors import InputError
from paratok.storage.outputs import atomic_output


def test_an_interrupted_output_leaves_the_old_one_and_nothing_else(tmp_path):
    (path := tmp_path / "out.txt").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_output(path, overwrite=True) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"


def test_an_output_that_appears_meanwhile_is_kept(tmp_path):
    path = tmp_path / "new" / "out.txt"
    with pytest.raises(InputError, match="already exists"), atomic_output(path) as draft:
        draft.write_text("ours")
        path.write_text("theirs")
    assert path.read_text() == "theirs"


def test_folders_fill_an_empty_one_and_replace_a_full_one_only_when_asked(tmp_path):
    def make(name, **options):
        with atomic_output(tmp_path, **options) as draft:
            draft.mkdir()
            (draft / name).touch()
        return [path.name for path in tmp_path.iterdir()]

    assert make("first") == ["first"]
    with pytest.raises(InputError, match="already exists"):
        make("second")
    assert make("third", overwrite=True) == ["third"]


def test_a_file_never_replaces_a_folder(tmp_path):
    (tmp_path / "precious").touch()
    with pytest.raises(InputError, match="cannot replace"), atomic_output(tmp_path, overwrite=True) as draft:
        draft.touch()
    assert (tmp_path / "precious").exists()


def test_an_impossible_path_is_refused_before_the_work(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="cannot be written"), atomic_output(tmp_path / "file" / "out"):
        pytest.fail("the work started")
