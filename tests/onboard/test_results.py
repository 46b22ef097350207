import errno

import pytest

from skytrail.results import whole_file


def fill(path, error):
    with whole_file(path) as partial:
        partial.write_text("half")
        raise error


def test_a_failed_write_names_the_result_and_keeps_the_earlier_one(tmp_path):
    (path := tmp_path / "line.csv").write_text("earlier")
    with pytest.raises(OSError, match=r"No space: '.*/line\.csv'"):
        fill(path, OSError(errno.ENOSPC, "No space"))
    with pytest.raises(OSError, match=r"Gone: 'input\.csv'"):
        fill(path, OSError(errno.ENOENT, "Gone", "input.csv"))
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("line.csv", "earlier")]


def test_a_missing_folder_is_not_reported_by_the_scratch_folders_name(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing/line\.csv'$"):
        fill(tmp_path / "missing/line.csv", None)
