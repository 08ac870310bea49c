import pytest
from pydantic import ValidationError

from descheduler_operator.policy.utilization import PrometheusQuery, PrometheusServer

SECRET = {"secretReference": {"namespace": "ops", "name": "login"}}


def test_a_preset_without_labels_keeps_the_key_that_stored_snapshots_have():
    assert PrometheusQuery(preset="CPU").key == (
        "instance 2m 1 - avg by (instance) "
        '(sum without (mode) (rate(node_cpu_seconds_total{mode=~"idle|iowait"}[120s])))'
    )


def test_a_labels_value_stays_text():
    promql = PrometheusQuery(preset="Memory", matchLabels={"cluster": '"} or {window}\\'}).promql
    assert promql.count(r'_bytes{cluster="\"} or {window}\\"}') == 2


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"headers": {"authorization": "Bearer x"}}, "use authToken or basicAuth"),
        ({"headers": {"Host": "other"}}, "cannot be set here"),
        ({"headers": {"X-Scope-OrgID:": "a"}}, "not the name of a header"),
        ({"headers": {"X-Scope-OrgID": "a\r\nX-Other: b"}}, "should match pattern"),
        ({"headers": {"X-Scope-OrgID": "a\n"}}, "should match pattern"),
        ({"authToken": SECRET, "basicAuth": SECRET}, "not both"),
    ],
)
def test_a_server_is_refused(settings, words):
    with pytest.raises(ValidationError, match=words):
        PrometheusServer(url="http://prometheus.example.test", **settings)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"query": "up", "matchLabels": {"cluster": "a"}}, "goes with a preset"),
        ({"preset": "CPU", "matchLabels": {'a="b",c': "a"}}, "should match pattern"),
    ],
)
def test_a_query_is_refused(settings, words):
    with pytest.raises(ValidationError, match=words):
        PrometheusQuery(**settings)
