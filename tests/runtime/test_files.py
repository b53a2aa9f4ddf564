import pytest

from plantsense import PlantsenseError
from plantsense.files import replacing


@pytest.mark.parametrize(
    ("fault", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (OSError, PlantsenseError)]
)
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, fault, raised):
    (path := tmp_path / "out.csv").write_text("old")
    with pytest.raises(raised), replacing(path) as scratch:
        scratch.write_text("half")
        raise fault
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("out.csv", "old")]
