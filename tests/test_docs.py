import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(name, language):
    return re.findall(f"^```{language}\n(.*?)^```", (ROOT / "docs" / name).read_text("utf-8"), re.MULTILINE | re.DOTALL)


def test_the_spec_reference_is_up_to_date(qml):
    assert qml("schema", "--md").out == (ROOT / "docs" / "spec.md").read_text("utf-8"), "qml schema --md > docs/spec.md"


def test_the_python_examples_run(qml):
    names = {}
    exec("\n".join(blocks("python.md", "python")), names)
    assert names["search"].best_score_ > 0.9 and Path("report.html").exists()


def test_the_custom_circuit_example_runs(qml):
    exec(blocks("custom-circuits.md", "python")[0], {})
    Path("spec.yaml").write_text(blocks("custom-circuits.md", "yaml")[0])
    assert "custom encoding" in qml("run", "spec.yaml").out


def test_the_study_example_is_a_spec(qml):
    Path("spec.yaml").write_text(blocks("studies.md", "yaml")[0].replace("tune: auto", ""))
    assert "280 runs" in qml("plan", "spec.yaml").out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall("^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor
