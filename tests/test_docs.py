import re
import runpy

import pytest

from support import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_configuration_page_is_current_and_explains_every_key():
    expected = runpy.run_path(str(ROOT / "docs/write_configuration.py"))["page"]()
    assert (ROOT / "docs/configuration.md").read_text() == expected, "run docs/write_configuration.py"
    assert "| None" not in expected


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#\s]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
