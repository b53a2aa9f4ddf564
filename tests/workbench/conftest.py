import shutil

import pytest

from tests.workbench.serving import serving


@pytest.fixture
def empty(tmp_path):
    with serving(tmp_path / "work") as served:
        yield served


@pytest.fixture(scope="module")
def bench(demo, tmp_path_factory):
    """A folder with the demo's exports. Its tests share it, and so its worker process."""
    folder = tmp_path_factory.mktemp("bench")
    for export in demo.folder.glob("*.csv"):
        shutil.copy(export, folder)
    with serving(folder) as served:
        yield served
