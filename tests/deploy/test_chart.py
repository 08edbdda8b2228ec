"""What the chart renders. tests/e2e/deploy/test_chart_install.py installs it."""

import re
import tomllib
from base64 import b64encode

import pytest
import typer
import yaml

from e2e.servers.release import CHART, LEAST_VALUES, ToolError, render
from e2e.synthetic.pods import MI, amount
from e2e.tools import ROOT
from pod_scaler.cli.main import build_app
from pod_scaler.config.load import load_config

COMPONENTS = ("producer", "webhook", "ui")
REGISTRATION = "MutatingWebhookConfiguration/pod-scaler"
AUTHORITY = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
OWN_SECRET = {"from": "secret", "secretName": "mine", "caBundle": AUTHORITY}
WITH_SECRET = {"name": "a", "url": "http://a", "headers": {"Authorization": "Bearer x"}}
ALERTS = {"enabled": True, "selector": 'job="a"'}
CLAIM = {"persistentVolumeClaim": {"claimName": "store"}}


def chart(release="pod-scaler", config=(), **values):
    """With a certificate of our own, since generating keys takes most of a rendering's time."""
    config = LEAST_VALUES["config"] | dict(config)
    return render(LEAST_VALUES | {"certificates": OWN_SECRET, "config": config} | values, release)


@pytest.fixture(scope="module")
def default():
    return render(LEAST_VALUES)


def template(objects, component):
    if component == "producer":
        return objects["CronJob/pod-scaler-producer"]["spec"]["jobTemplate"]["spec"]["template"]
    return objects[f"Deployment/pod-scaler-{component}"]["spec"]["template"]


def container(objects, component):
    return template(objects, component)["spec"]["containers"][0]


def mounts(objects, component):
    """By path: the volume's source, and whether it is read-only."""
    volumes = {each["name"]: each for each in template(objects, component)["spec"]["volumes"]}
    return {
        mount["mountPath"]: (
            {key: value for key, value in volumes[mount["name"]].items() if key != "name"},
            mount.get("readOnly", False),
        )
        for mount in container(objects, component)["volumeMounts"]
    }


def kinds(objects):
    return {each["kind"] for each in objects.values()}


def test_three_values_need_no_crd_and_expose_nothing(default):
    assert kinds(default) == {
        *("ConfigMap", "Secret", "ServiceAccount", "ClusterRole", "ClusterRoleBinding", "CronJob"),
        *("Deployment", "Service", "PodDisruptionBudget", "MutatingWebhookConfiguration"),
    }
    assert default["Service/pod-scaler-ui"]["spec"]["type"] == "ClusterIP"


def test_the_image_tag_is_the_packages_version(default):
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert container(default, "ui")["image"] == f"registry.example/pod-scaler:{version}"


def test_a_digest_replaces_the_tag_and_a_registry_may_have_a_port():
    image = {"repository": "registry.example:5000/scaler", "digest": "sha256:" + "a" * 64}
    assert container(chart(image=image), "ui")["image"] == "{repository}@{digest}".format(**image)


@pytest.mark.parametrize("component", COMPONENTS)
def test_the_command_line_accepts_each_containers_arguments(default, component, monkeypatch):
    own = container(default, component)
    for variable in own["env"]:
        monkeypatch.setenv(variable["name"], variable["value"])
    name, *arguments = own["args"]
    parsed = typer.main.get_command(build_app()).commands[name].make_context(name, arguments).params
    assert re.sub("/config.yaml$", "", str(parsed["config"])) in mounts(default, component)
    listening = {parsed.get("port"), parsed.get("metrics_port")} - {None}
    assert {port["containerPort"] for port in own.get("ports", ())} == listening


def test_the_configuration_reaches_the_product_unchanged(tmp_path):
    key = {"name": "job", "from": "pod", "strip": r"-\d{2}$|{{ .Values }}"}
    config = {
        "workloads": [{"name": "nightly", "match": {"on": "true", "team": "012"}, "keys": [key]}],
        "policy": {"caps": {"cpu": 2, "memory": 68_719_476_736}, "quota_share": 0.5},
    }
    text = chart(config=config)["ConfigMap/pod-scaler-config"]["data"]["config.yaml"]
    assert yaml.safe_load(text) == LEAST_VALUES["config"] | config
    (tmp_path / "config.yaml").write_text(text)
    assert load_config(tmp_path / "config.yaml").policy.caps.memory == 64 * 1024 * MI


def test_a_changed_configuration_rolls_the_pods_and_a_new_certificate_does_not(default):
    again, changed = render(LEAST_VALUES), chart(config={"admission": {"mode": "audit"}})
    for component in ("webhook", "ui"):
        assert template(again, component) == template(default, component)
        assert template(changed, component)["metadata"] != template(default, component)["metadata"]


def test_the_producer_runs_every_quarter_hour_and_never_overlaps_or_hangs(default):
    spec = default["CronJob/pod-scaler-producer"]["spec"]
    assert (spec["schedule"], spec["concurrencyPolicy"]) == ("*/15 * * * *", "Forbid")
    assert spec["jobTemplate"]["spec"]["activeDeadlineSeconds"] == 3600


def test_each_source_can_have_a_cron_job_whatever_its_name():
    names = ["build01", "Build01", "a_b", "a.b", "x" * 62 + "1", "x" * 62 + "2"]
    sources = [{"name": name, "url": "http://prometheus.example"} for name in names]
    objects = chart("r" * 53, {"sources": sources}, producer={"perSource": True})
    jobs = [each["spec"]["jobTemplate"] for each in objects.values() if each["kind"] == "CronJob"]
    commands = [job["spec"]["template"]["spec"]["containers"][0]["args"] for job in jobs]
    assert sorted(commands) == [["produce", "--source", name] for name in sorted(names)]
    for each in objects.values():
        assert re.fullmatch("[a-z][a-z0-9-]{0,50}[a-z0-9]", each["metadata"]["name"])


def test_a_cluster_that_only_admits_needs_no_sources():
    objects = chart(config={"sources": []}, producer={"enabled": False}, ui={"enabled": False})
    assert REGISTRATION in objects
    assert [name for name in objects if re.search("CronJob|producer|-ui", name)] == []


def test_the_webhook_can_never_hold_up_a_pod(default):
    (hook,) = default[REGISTRATION]["webhooks"]
    assert (hook["failurePolicy"], hook["timeoutSeconds"]) == ("Ignore", 3)
    assert (hook["reinvocationPolicy"], hook["sideEffects"]) == ("IfNeeded", "None")
    assert [(r["operations"], r["resources"]) for r in hook["rules"]] == [(["CREATE"], ["pods"])]


def test_aks_is_told_to_leave_the_registration_to_helm(default):
    assert (
        default[REGISTRATION]["metadata"]["annotations"]["admissions.enforcer/disabled"] == "true"
    )


def test_the_webhook_has_two_spread_replicas_that_leave_one_at_a_time(default):
    assert default["Deployment/pod-scaler-webhook"]["spec"]["replicas"] == 2
    assert default["PodDisruptionBudget/pod-scaler-webhook"]["spec"]["maxUnavailable"] == 1
    spread = template(default, "webhook")["spec"]["topologySpreadConstraints"]
    assert "kubernetes.io/hostname" in [each["topologyKey"] for each in spread]
    assert container(default, "webhook")["readinessProbe"]["httpGet"]["path"] == "/readyz"


def test_extra_labels_cannot_make_a_selector_pick_another_components_pods():
    own = {"podLabels": {"app.kubernetes.io/component": "webhook", "team": "ci"}}
    objects = chart(producer=own, ui=own)
    labels = {name: template(objects, name)["metadata"]["labels"] for name in COMPONENTS}
    selector = objects["Service/pod-scaler-webhook"]["spec"]["selector"]
    assert [name for name in COMPONENTS if selector.items() <= labels[name].items()] == ["webhook"]
    assert labels["ui"]["team"] == "ci"


@pytest.mark.parametrize(("component", "use"), [("producer", 500), ("webhook", 150), ("ui", 300)])
def test_default_memory_has_room_over_each_components_use(default, component, use):
    resources = container(default, component)["resources"]
    assert amount(resources["requests"]["memory"]) > 1.25 * use * MI
    assert amount(resources["limits"]["memory"]) > 3 * use * MI


def test_only_the_webhook_has_a_token_and_it_can_only_watch_what_bounds_a_raise(default):
    tokens = [
        template(default, name)["spec"]["automountServiceAccountToken"] for name in COMPONENTS
    ]
    assert tokens == [False, True, False]
    rules = default["ClusterRole/pod-scaler-webhook"]["rules"]
    assert {verb for rule in rules for verb in rule["verbs"]} == {"list", "watch"}
    resources = {resource for rule in rules for resource in rule["resources"]}
    bounds = {"daemonsets", "limitranges", "namespaces", "nodes", "resourcequotas"}
    assert resources == bounds | {"persistentvolumes", "pods", "jobs"}


def test_the_value_that_turns_the_pod_watch_off_withholds_the_right_too():
    objects = chart(config={"admission": {"watch_pods": False}})
    rules = objects["ClusterRole/pod-scaler-webhook"]["rules"]
    assert "pods" not in {resource for rule in rules for resource in rule["resources"]}


def test_the_webhook_asks_to_be_scraped_in_one_way_only(default):
    def annotations(objects):
        return template(objects, "webhook")["metadata"]["annotations"]

    assert annotations(default)["prometheus.io/port"] == "8080"
    assert "prometheus.io/scrape" not in annotations(chart(serviceMonitor={"enabled": True}))
    refused = chart(webhook={"podAnnotations": {"prometheus.io/scrape": "false"}})
    assert annotations(refused)["prometheus.io/scrape"] == "false"


def test_each_component_gets_only_its_own_credentials():
    identity = {"iam.gke.io/gcp-service-account": "reader@example.iam.gserviceaccount.com"}
    objects = chart(
        producer={"bucketSecret": "writer", "secrets": ["token"]},
        webhook={"serviceAccount": {"annotations": identity}},
    )
    variables = {each["name"]: each["value"] for each in container(objects, "producer")["env"]}
    key_folder = variables["GOOGLE_APPLICATION_CREDENTIALS"].removesuffix("/key.json")
    mounted = mounts(objects, "producer")
    assert mounted[key_folder] == ({"secret": {"secretName": "writer"}}, True)
    assert mounted["/etc/pod-scaler/secrets/token"] == ({"secret": {"secretName": "token"}}, True)
    assert objects["ServiceAccount/pod-scaler-webhook"]["metadata"]["annotations"] == identity
    for component in ("webhook", "ui"):
        assert not re.search("writer|'token'", str(template(objects, component)))


def test_an_s3_secret_becomes_the_environment():
    region = {"name": "AWS_REGION", "value": "eu-west-1"}
    objects = chart(config={"store": "s3://bucket"}, env=[region], ui={"bucketSecret": "reader"})
    assert container(objects, "ui")["envFrom"] == [{"secretRef": {"name": "reader"}}]
    assert all(region in container(objects, name)["env"] for name in COMPONENTS)


def test_a_directory_store_is_writable_by_the_producer_alone():
    objects = chart(config={"store": "/data/store"}, storeVolume=CLAIM)
    found = [mounts(objects, name)["/data/store"] for name in COMPONENTS]
    assert found == [(CLAIM, False), (CLAIM, True), (CLAIM, True)]
    assert template(objects, "producer")["spec"]["securityContext"]["fsGroup"] == 65532


def test_an_own_certificate_renders_the_same_each_time_with_no_cluster():
    objects = chart()
    assert objects == chart()
    assert "Secret" not in kinds(objects)
    (hook,) = objects[REGISTRATION]["webhooks"]
    assert hook["clientConfig"]["caBundle"] == b64encode(AUTHORITY.encode()).decode()
    assert mounts(objects, "webhook")["/etc/pod-scaler/tls"][0]["secret"]["secretName"] == "mine"


@pytest.mark.parametrize("issuer", [{}, {"kind": "ClusterIssuer", "name": "company"}])
def test_cert_manager_issues_the_mounted_secret_and_injects_its_authority(issuer):
    objects = chart(certificates={"from": "cert-manager", "issuerRef": issuer})
    source = objects[REGISTRATION]["metadata"]["annotations"]["cert-manager.io/inject-ca-from"]
    spec = objects[source.replace("pod-scaler/", "Certificate/")]["spec"]
    assert "caBundle" not in objects[REGISTRATION]["webhooks"][0]["clientConfig"]
    assert spec["dnsNames"] == ["pod-scaler-webhook.pod-scaler.svc"]
    secret = mounts(objects, "webhook")["/etc/pod-scaler/tls"][0]["secret"]["secretName"]
    assert secret == spec["secretName"]
    assert spec["issuerRef"] == issuer or "{kind}/{name}".format(**spec["issuerRef"]) in objects


def test_the_ui_answers_only_to_its_own_names(default):
    assert "--allow-host=pod-scaler-ui.pod-scaler.svc" in container(default, "ui")["args"]
    objects = chart(ui={"ingress": {"enabled": True, "host": "sizes.example"}})
    assert "--allow-host=sizes.example" in container(objects, "ui")["args"]
    assert objects["Ingress/pod-scaler-ui"]["spec"]["rules"][0]["host"] == "sizes.example"


def test_a_network_policy_with_no_peers_admits_only_reviews():
    objects = chart(networkPolicy={"enabled": True, "metricsFrom": []})
    rules = [objects[f"NetworkPolicy/pod-scaler-{n}"]["spec"].get("ingress") for n in COMPONENTS]
    assert rules == [None, [{"ports": [{"port": 8443}]}], None]


def test_the_service_monitor_selects_the_webhooks_metrics_port():
    objects = chart(serviceMonitor={"enabled": True, "labels": {"release": "prometheus"}})
    monitor = objects["ServiceMonitor/pod-scaler-webhook"]
    service = objects["Service/pod-scaler-webhook"]
    assert monitor["metadata"]["labels"]["release"] == "prometheus"
    assert (
        monitor["spec"]["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    )
    ports = {port["name"]: port["port"] for port in service["spec"]["ports"]}
    assert ports[monitor["spec"]["endpoints"][0]["port"]] == 8080


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"image": {}}, "image.repository: say where"),
        ({"image": {"repository": "example/scaler:1.0"}}, "give the tag as image.tag"),
        ({"config": {"store": ""}}, "config.store: write it as"),
        ({"config": {"store": "relative/path"}}, "config.store: write it as"),
        ({"config": {"store": "gcs://bucket"}}, "config.store: write it as"),
        ({"config": {"store": "/data"}}, "set storeVolume"),
        ({"config": {"store": "/data"}, "storeVolume": {"emptyDir": {}}}, "a volume of its own"),
        ({"storeVolume": CLAIM}, "needs no volume"),
        ({"config": {"sources": []}}, "config.sources: add one"),
        ({"config": {"sources": [{"name": "a", "url": "http://a", "token": "x"}]}}, "token"),
        ({"config": {"sources": [{"name": "a b", "url": "http://a"}]}}, "sources/0/name"),
        ({"certificates": {"from": "secret", "secretName": "mine"}}, "certificates.caBundle"),
        ({"certificates": {"secretName": "mine"}}, "go together"),
        ({"alerts": {"enabled": True}}, "serviceMonitor.enabled"),
        ({"ui": {"ingress": {"enabled": True}}}, "ui.ingress.host"),
        ({"ui": {"ingress": {"enabled": True, "host": "*.example"}}}, "ui/ingress/host"),
        ({"ui": {"allowHosts": ["https://sizes.example"]}}, "ui/allowHosts/0"),
        ({"config": {"sources": [WITH_SECRET]}}, "headers/Authorization"),
        ({"alerts": ALERTS | {"disabled": ["NoData"]}}, "none of .*PodScalerNoData"),
        ({"webhook": {"replica": 3}}, "replica"),
        ({"env": None}, "missing property 'env'"),
        ({"image": LEAST_VALUES["image"] | {"digest": None}}, "missing property 'digest'"),
    ],
)
def test_a_mistake_in_the_values_is_named(values, message):
    with pytest.raises(ToolError, match=message):
        chart(**values)


def test_the_manual_names_every_value():
    manual = "".join((ROOT / f"docs/{page}.md").read_text() for page in ("install", "operations"))
    values = yaml.safe_load((CHART / "values.yaml").read_text())
    names = {*values, *(name for own in values.values() if isinstance(own, dict) for name in own)}
    spans = " ".join(re.findall("`([^`\n]+)`", manual))
    undocumented = names - set(re.findall(r"\w+", spans)) - values["podSecurityContext"].keys()
    assert undocumented == set()
