"""The shipped manifests and a run's own, on a real API server with the real operator."""

import shutil
from pathlib import Path

import pytest
import yaml

import gwdask
from gwdask import InputError
from gwdask.cluster.connect import Venue
from tests.cluster import servers
from tests.cluster.control_plane import Node, control_plane, get, kubectl
from tests.cluster.servers import until

pytestmark = pytest.mark.validation

DEPLOYMENTS = Path(__file__).parents[2] / "deployments"
MADE_BY_A_RUN = "daskclusters,daskworkergroups,deployments,services,secrets"


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("plane")) as kubeconfig:
        (node := Node(tmp_path_factory.mktemp("node"), kubeconfig)).start()
        try:
            yield node
        finally:
            node.over.set()
            node.join()


def edit(path, change):
    path.write_text(yaml.safe_dump(change(yaml.safe_load(path.read_text()))))


def test_the_pods_complete_a_search_and_leave_nothing(node, search, tmp_path, assert_undisturbed):
    def with_search(job):
        arguments = job["spec"]["template"]["spec"]["containers"][0]["args"]
        arguments[arguments.index("demo")] = f"/data/{search.name}"
        return job

    shutil.copytree(search.parent, node.folder / "gwdask-data")
    folder = shutil.copytree(DEPLOYMENTS, tmp_path / "deployments")
    edit(folder / "kubernetes/search.yaml", with_search)
    edit(folder / "kubernetes.yaml", lambda own: own | {"cores": 1, "min_jobs": 2, "max_jobs": 2})
    kubectl("apply", "-k", folder)
    driver = until(lambda: next((name for name in list(node.pods) if "search" in name), None))
    until(lambda: "conditioning" in node.log(driver) or driver in node.ended, 300)
    assert driver not in node.ended, node.log(driver)

    (service,) = get("services")
    assert service["spec"]["type"] == "ClusterIP"
    assert [port["port"] for port in service["spec"]["ports"]] == [8786]
    (policy,) = get("networkpolicies", "-l", "app.kubernetes.io/name=gwdask")
    admitted = [own["podSelector"]["matchLabels"] for own in policy["spec"]["ingress"][0]["from"]]
    for name, pod in list(node.pods.items()):
        labels = pod["metadata"]["labels"].items()
        assert any(own and own.items() <= labels for own in admitted)
        assert (policy["spec"]["podSelector"]["matchLabels"].items() <= labels) == (name != driver)
        assert set(pod["spec"]["containers"][0]["resources"]["limits"]) == {"cpu", "memory"}
        assert servers.listening(node.processes[name]) <= {"127.0.0.1"}
    kubectl("delete", "pod", next(name for name in list(node.pods) if "-worker-" in name))

    until(lambda: driver in node.ended, 600)
    assert node.processes[driver].returncode == 0, node.log(driver)
    assert "after `kubectl port-forward -n gwdask " in node.log(driver)
    assert_undisturbed(node.folder / "gwdask-data/demo")
    until(lambda: not get(MADE_BY_A_RUN) and len(get("networkpolicies")) == 1, pause=1)


def test_from_outside_the_scheduler_is_reached_through_kubectl(node, tmp_path, monkeypatch):
    kubectl("apply", "-f", DEPLOYMENTS / "kubernetes/namespace.yaml")
    settings = yaml.safe_load((DEPLOYMENTS / "kubernetes.yaml").read_text())
    # Forwarding takes a real node. Here the pod's port is this machine's anyway.
    (stand_in := tmp_path / "kubectl").write_text(
        f'#!/bin/sh\n[ "$1" = port-forward ] || exec {servers.program("kubectl")} "$@"\n'
        "echo 'Forwarding from 127.0.0.1:8786 -> 8786'; exec sleep 600\n"
    )
    stand_in.chmod(0o700)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    venue = Venue(None, settings | {"cores": 1, "volume": None}, None, None)
    with venue.connected([]) as client:
        assert client.submit(sum, [1, 2]).result() == 3
        (policy,) = get("networkpolicies", "-l", "app.kubernetes.io/name=gwdask")
        assert len(policy["spec"]["ingress"][0]["from"]) == 1
    until(lambda: not get(MADE_BY_A_RUN), pause=1)


@pytest.mark.parametrize("action", ["get secrets", "create pods", "list nodes", "delete jobs"])
def test_the_account_can_do_no_more(node, action):
    kubectl("apply", "-f", DEPLOYMENTS / "kubernetes/namespace.yaml")
    asked = "auth", "can-i", "--as=system:serviceaccount:gwdask:gwdask"
    assert kubectl(*asked, "list", "pods") == "yes\n"
    assert kubectl(*asked, *action.split(), check=False) == "no\n"


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"image": "missing"}, "ImagePullBackOff.*no such image"), ({"namespace": "typo"}, "typo")],
)
def test_a_cluster_that_cannot_start_is_explained(node, search, tmp_path, change, cause):
    kubectl("apply", "-f", DEPLOYMENTS / "kubernetes/namespace.yaml")
    settings = yaml.safe_load((DEPLOYMENTS / "kubernetes.yaml").read_text()) | change
    with pytest.raises(InputError, match=cause):
        gwdask.run(search, out=tmp_path / "run", cluster=settings)
    until(lambda: not get(MADE_BY_A_RUN), pause=1)
