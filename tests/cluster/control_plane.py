"""A real Kubernetes control plane with the Dask operator, and a stand-in for its one node."""

import base64
import json
import os
import re
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
import yaml
from distributed import Security

from tests.cluster.servers import free_ports, output, ports, program, serving, until


def kubectl(*arguments, **options):
    return output(program("kubectl"), "--namespace=gwdask", *arguments, **options)


def get(kind, *arguments):
    found = json.loads(kubectl("get", kind, *arguments, "-o", "json"))
    return found.get("items", found)


def write_kubeconfig(path, server, authority, token):
    content = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [
            {"name": "a", "cluster": {"server": server, "certificate-authority": authority}}
        ],
        "users": [{"name": "a", "user": {"token": token}}],
        "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
        "current-context": "a",
    }
    path.write_text(yaml.safe_dump(content))
    return str(path)


@contextmanager
def control_plane(folder):
    """Yields a function that writes a kubeconfig for a token. The environment has the admin's."""
    store, peers, port = free_ports(3)
    (folder / "signing.key").write_text(Security.temporary().tls_worker_key)
    (folder / "tokens.csv").write_text("admin-token,admin,1,system:masters\n")
    etcd, server = f"http://127.0.0.1:{store}", f"https://127.0.0.1:{port}"

    def kubeconfig(name, token):
        return write_kubeconfig(folder / name, server, f"{folder}/certs/apiserver.crt", token)

    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("KUBECONFIG", admin := kubeconfig("admin", "admin-token"))
        patch.setenv("KUBECACHEDIR", str(folder / "cache"))

        def serve(*command):
            stack.enter_context(serving(folder, *command))

        serve(
            "etcd", f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}",
            f"--listen-peer-urls=http://127.0.0.1:{peers}", "--unsafe-no-fsync",
        )  # fmt: skip
        serve(
            "kube-apiserver", f"--etcd-servers={etcd}", "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
            f"--secure-port={port}", "--cert-dir=certs", "--token-auth-file=tokens.csv",
            "--authorization-mode=RBAC", "--service-cluster-ip-range=10.0.0.0/24",
            "--service-account-issuer=test", "--service-account-key-file=signing.key",
            "--service-account-signing-key-file=signing.key",
        )  # fmt: skip
        until(lambda: kubectl("get", "--raw=/readyz", check=False) == "ok", pause=1)
        package = Path(find_spec("dask_kubernetes").origin).parent
        kubectl("create", "-f", package / "operator/deployment/helm/dask-kubernetes-operator/crds")
        kubectl("wait", "--for=condition=Established", "crd", "--all")
        serve(
            "kube-controller-manager",
            f"--kubeconfig={admin}",
            "--secure-port=0",
            "--leader-elect=false",
        )
        serve(
            sys.executable,
            "-m",
            "kopf",
            "run",
            "-m",
            "dask_kubernetes.operator.controller",
            "--all-namespaces",
            "--standalone",
        )
        yield kubeconfig


class Node(threading.Thread):
    """Runs each pod's command as a process, with its environment, and with volumes as folders."""

    def __init__(self, folder, kubeconfig):
        super().__init__()
        self.folder, self.kubeconfig, self.over = folder, kubeconfig, threading.Event()
        self.processes, self.pods, self.ended = {}, {}, set()

    def run(self):
        try:
            while not self.over.wait(0.5):
                pods = {pod["metadata"]["name"]: pod for pod in get("pods")}
                for name in self.processes.keys() - pods.keys():
                    self.kill(name)
                for name, pod in pods.items():
                    self.tend(name, pod)
        finally:
            list(map(self.kill, list(self.processes)))

    def kill(self, name):
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(self.processes.pop(name).pid)
            for own in [process, *process.children(recursive=True)]:
                own.kill()

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def tend(self, name, pod):
        if name not in self.pods:
            # As for a real node, a secret may not be there yet.
            with suppress(AssertionError):
                self.begin(name, pod)
        elif name in self.processes.keys() - self.ended and self.processes[name].poll() is not None:
            self.ended.add(name)
            self.report(name, {"phase": "Failed" if self.processes[name].poll() else "Succeeded"})

    def begin(self, name, pod):
        (container,) = pod["spec"]["containers"]
        if "missing" in container["image"]:
            waiting = {"reason": "ImagePullBackOff", "message": "no such image"}
            state = {
                "name": container["name"],
                "state": {"waiting": waiting},
                "image": "",
                "imageID": "",
            }
            self.pods[name] = pod
            self.report(name, {"containerStatuses": [state | {"ready": False, "restartCount": 0}]})
            return
        variables, mounts = self.environment(pod, container), self.mounts(name, pod, container)

        def placed(text):
            text = re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], text)
            text = text.replace("0.0.0.0", "127.0.0.1")
            return re.sub(f"^({'|'.join(mounts)})", lambda found: str(mounts[found[1]]), text)

        command = list(map(placed, container["command"] + container.get("args", [])))
        environment = {key: placed(value) for key, value in variables.items()}
        environment["PATH"] = str(Path(sys.executable).parent)
        environment |= {key: os.environ[key] for key in ["PYTHONPATH"] if key in os.environ}
        if pod["spec"].get("automountServiceAccountToken", True):
            token = kubectl("create", "token", pod["spec"]["serviceAccountName"])
            environment["KUBECONFIG"] = self.kubeconfig(name, token.strip())
        with (self.folder / f"{name}.log").open("w") as log:
            options = {"env": environment, "stdout": log, "stderr": log, "cwd": mounts["/tmp"]}
            self.processes[name], self.pods[name] = subprocess.Popen(command, **options), pod
        self.report(name, {"phase": "Running", "podIP": "127.0.0.1"})
        if probe := container.get("startupProbe"):
            named = {own["name"]: own["containerPort"] for own in container["ports"]}
            until(lambda: named[probe["tcpSocket"]["port"]] in ports(self.processes[name]))
        self.report(name, {"conditions": [{"type": "Ready", "status": "True"}]})

    def environment(self, pod, container):
        variables = {}
        for source in container.get("envFrom", []):
            secret = get("secret", source["secretRef"]["name"])["data"]
            variables |= {key: base64.b64decode(own).decode() for key, own in secret.items()}
        fields = {
            f"metadata.labels['{key}']": own for key, own in pod["metadata"]["labels"].items()
        }
        fields["status.podIP"] = "127.0.0.1"
        for own in container["env"]:
            variables[own["name"]] = (
                own.get("value") or fields[own["valueFrom"]["fieldRef"]["fieldPath"]]
            )
        return variables

    def mounts(self, name, pod, container):
        folders = {}
        for volume in pod["spec"]["volumes"]:
            claim = volume.get("persistentVolumeClaim", {}).get("claimName")
            folder = folders[volume["name"]] = self.folder / (claim or f"{name}-{volume['name']}")
            folder.mkdir(exist_ok=True)
            if "configMap" in volume:
                for file, text in get("configmap", volume["configMap"]["name"])["data"].items():
                    (folder / file).write_text(text)
        return {own["mountPath"]: folders[own["name"]] for own in container["volumeMounts"]}

    def report(self, name, status):
        change = json.dumps({"status": status})
        kubectl(
            "patch", "pod", name, "--subresource=status", "--type=merge", "-p", change, check=False
        )
