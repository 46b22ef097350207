import numba

from skytrail.arrays import told_of_compiling


def test_compiling_is_announced_once_and_only_when_it_happens():
    said, double = [], numba.njit(lambda x: 2 * x)
    with told_of_compiling(said.append):
        assert (double(1), double(1.5)) == (2, 3.0)
    with told_of_compiling(said.append):
        double(2)
    assert [line.split()[0] for line in said] == ["Compiling"]
