import re
import runpy

from lexigam.space.options import Options


def read(path):
    return path.read_text(encoding="utf-8")


def prose(path):
    return re.sub(r"```.*?```", "", read(path), flags=re.DOTALL)


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https://)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


def test_the_readme_lists_every_page(root):
    listed = set(re.findall(r"\(docs/([\w-]+\.md)\)", read(root / "README.md")))
    assert listed == {path.name for path in (root / "docs").glob("*.md")}


def test_the_reference_is_current(root):
    for name, content in runpy.run_path(root / "docs/make_reference.py")["pages"]().items():
        assert read(root / "docs" / name) == content, "run: uv run docs/make_reference.py"


def test_every_training_option_is_explained(root):
    section = read(root / "docs/api.md").split("### `Options`")[1].split("\n#")[0]
    entries = re.findall(r"^- (`.*?`): ", section, re.MULTILINE)
    assert Options.__annotations__.keys() == set(re.findall(r"`(\w+)`", " ".join(entries)))
