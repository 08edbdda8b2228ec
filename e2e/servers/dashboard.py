"""The chart's dashboard and alerts, and the dashboard's queries as Grafana would fill them in."""

import json
from functools import cache

from e2e.servers.kube_api import Json
from e2e.servers.prometheus import Prometheus
from e2e.servers.release import LEAST_VALUES, render

# The labels that the chart's ServiceMonitor gives the webhook's series.
TARGET = {"namespace": "pod-scaler", "service": "pod-scaler-webhook"}


@cache
def _objects() -> dict[str, Json]:
    parts = "dashboard", "serviceMonitor", "alerts"
    return render(LEAST_VALUES | {part: {"enabled": True} for part in parts})


def dashboard() -> Json:
    config_map = _objects()["ConfigMap/pod-scaler-dashboard"]
    assert config_map["metadata"]["labels"]["grafana_dashboard"] == "1"
    found: Json = json.loads(config_map["data"]["pod-scaler.json"])
    return found


def alert_queries() -> dict[str, str]:
    (group,) = _objects()["PrometheusRule/pod-scaler-webhook"]["spec"]["groups"]
    return {rule["alert"]: rule["expr"] for rule in group["rules"]}


def answers_of(
    title: str, prometheus: Prometheus, at_s: float, namespace: str = ".*", period: str = "1d"
) -> dict[str, dict[tuple[str, ...], float]]:
    """Gives each query of a panel its result, by the query's name."""
    values = {each["name"]: each["query"] for each in dashboard()["templating"]["list"]}
    filled = {f"${name}": values[name] for name in ("core_hour_price", "gib_hour_price")}
    filled |= {"${webhook:raw}": values["webhook"], "$namespace": namespace}
    filled |= {"$__range": period, "$__interval": period}
    (panel,) = (panel for panel in dashboard()["panels"] if panel["title"] == title)
    results = {}
    for target in panel["targets"]:
        query = target["expr"]
        for variable, value in filled.items():
            query = query.replace(variable, value)
        results[target["refId"]] = {
            tuple(each["metric"].values()): float(each["value"][1])
            for each in prometheus.query(query, at_s)
        }
    return results
