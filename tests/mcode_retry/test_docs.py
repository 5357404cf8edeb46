import re

from hooks import settings
from patcher.errors import Code
from patcher.policy import rules
from tests.support.downloads import PROJECT


def first_column(page):
    return set(re.findall(r"(?m)^\| `(\w+)` \|", (PROJECT / "docs" / page).read_text("utf-8")))


def test_the_lists_in_the_docs_are_true():
    assert first_column("errors.md") == set(Code)
    assert first_column("waiting.md") == rules()["kinds"].keys()
    assert first_column("hooks.md") == (settings.SWITCHES | settings.NUMBERS).keys()


def test_every_link_leads_to_a_file():
    for page in [PROJECT / "README.md", *PROJECT.glob("docs/*.md")]:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8")):
            assert (page.parent / target).exists(), (page.name, target)
