"""The files that must stay in step with the code."""

import json
import re

import pytest
import yaml

from descheduler_operator import __version__
from descheduler_operator.engine import rules
from descheduler_operator.policy import manifests
from descheduler_operator.policy.profiles import STRATEGIES
from scripts import generate
from tests.support.paths import ROOT


def test_generated_files_are_up_to_date():
    stale = [path.name for path, text in generate.files() if path.read_text() != text]
    assert not stale, "run `make generate`"


def test_the_crd_fits_the_annotation_of_a_client_side_apply():
    assert len(json.dumps(manifests.custom_resource_definition())) < 256 * 1024


def test_every_strategy_has_both_its_arguments_and_its_rule():
    assert rules.SAFEGUARDED.strategies.keys() == rules.UPSTREAM.strategies.keys() == STRATEGIES.keys()


def test_the_manifests_name_this_version():
    chart, base = (
        yaml.safe_load(path.read_text()) for path in (generate.CHART / "Chart.yaml", ROOT / "deploy/kustomization.yaml")
    )
    assert chart["appVersion"] == base["images"][0]["newTag"] == __version__


@pytest.mark.parametrize(
    "page",
    [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))],
    ids=lambda page: page.name,
)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
