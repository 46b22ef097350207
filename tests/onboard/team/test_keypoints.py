import numpy as np
import pytest

from skytrail.errors import SkytrailError
from skytrail.team.keypoints import read_keypoints, write_keypoints

POSES = np.random.default_rng(0).uniform(0.1, (900, 500, 1), (3, 17, 3))


def written(folder, frames=(2, 1, 2), poses=POSES):
    with (path := folder / "keypoints.csv").open("w") as file:
        write_keypoints(file, frames, [7, 7, 3][: len(poses)], poses)
    return path


@pytest.mark.parametrize("frames", [(2, 1, 2), (1, 0, 1)])
def test_rows_come_back_in_order_with_frames_from_one(tmp_path, frames):
    found = read_keypoints(written(tmp_path, frames))
    assert (found.frames.tolist(), found.ids.tolist()) == ([1, 2, 2], [7, 3, 7])
    assert found.poses == pytest.approx(POSES[[1, 2, 0]], abs=0.051)


def test_nobody_is_no_mistake(tmp_path):
    assert read_keypoints(written(tmp_path, poses=0 * POSES)).poses.shape == (0, 17, 3)


def edited(folder, column, text):
    lines = (path := written(folder)).read_text().splitlines()
    cells = lines[2].split(",")
    cells[column] = text
    path.write_text("\n".join([*lines[:2], ",".join(cells), *lines[3:]]))
    return path


def test_an_empty_cell_is_a_joint_that_was_not_found(tmp_path):
    assert read_keypoints(edited(tmp_path, 2, "")).poses[0].any(axis=1).tolist() == [False] + 16 * [True]


@pytest.mark.parametrize(
    ("column", "text", "problem"),
    [
        (0, "1.5", "frame"),
        (1, "", "id"),
        (4, "87", "from 0 to 1"),
        (2, "1e30", "outside"),
        (-1, "2", "version"),
    ],
)
def test_a_bad_row_is_named(tmp_path, column, text, problem):
    with pytest.raises(SkytrailError, match=f"line 3: .*{problem}"):
        read_keypoints(edited(tmp_path, column, text))
