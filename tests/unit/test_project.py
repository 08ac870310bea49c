"""The files that must stay in step with the code."""

import json
import re

import pytest
import yaml

from descheduler_operator import __version__
from descheduler_operator.cluster.documents import dig
from descheduler_operator.engine import rules
from descheduler_operator.planning.findings import Kind
from descheduler_operator.policy import faults, manifests
from descheduler_operator.policy.profiles import STRATEGIES
from descheduler_operator.policy.spec import Spec
from descheduler_operator.simulation.advice.policy import AdvisedPolicy
from scripts import generate
from tests.support.paths import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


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


@each_page
def test_links_lead_somewhere(page):
    def leads_somewhere(path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    links = re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text())
    assert [link for link in links if not leads_somewhere(*link)] == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_readme_shows_the_policy_that_advise_prints():
    assert f"```yaml\n{AdvisedPolicy().text}```" in (ROOT / "README.md").read_text()


def test_the_manual_names_this_versions_image():
    tags = {tag for page in PAGES for tag in re.findall(r"/descheduler-operator:([\d.]+)", page.read_text())}
    assert tags == {__version__}


def test_the_manual_explains_every_kind_of_finding():
    assert [kind for kind in Kind if f"`{kind}`" not in (ROOT / "docs/advise.md").read_text()] == []


def test_the_policies_in_the_manual_are_valid():
    blocks = (block for page in PAGES for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL))
    specs = [dig(document, "spec") for block in blocks for document in yaml.safe_load_all(block)]
    ours = [spec for spec in specs if spec and spec.keys() & set(Spec.keys())]
    assert len(ours) > 3
    assert [fault for spec in ours for fault in faults.check(spec)[1]] == []
