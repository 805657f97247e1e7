import re
from pathlib import Path

import pytest

from unsweep.simulation import Pulsar, make_header, simulate

ROOT = Path(__file__).parents[1]


def test_the_python_examples_of_the_search_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pulsar = Pulsar(0.714519, 26.8, 40, 0.01)
    simulate("beam.fil", [pulsar], header=make_header(1182, 1582, 64, 1e-3, 2**13))
    text = (ROOT / "docs" / "searching.md").read_text()
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names)
    assert names["best"].period_s == pytest.approx(pulsar.period_s, rel=1e-3)
    assert names["fold"].snr == pytest.approx(names["best"].snr, rel=0.1)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
