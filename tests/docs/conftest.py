from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.fixture
def root():
    return ROOT


@pytest.fixture(params=PAGES, ids=lambda path: path.stem)
def page(request):
    return request.param
