import os
from pathlib import Path

import pytest

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_collection_modifyitems(items):
    """Files that start Ray take longest. Begun last, one would keep its worker busy while the others idle."""
    slow = {item.path for item in items if item.get_closest_marker("ray")}
    items.sort(key=lambda item: item.path not in slow)


@pytest.fixture(scope="session")
def shared():
    """Real recordings and reference values, which are not part of the project."""
    folder = Path(os.environ.get("TIMECSL_TEST_FILES", Path(__file__).parents[2] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("real data is absent: set TIMECSL_TEST_FILES to a folder with data/ and golden/")
    return folder
