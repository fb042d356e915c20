"""A real kube-apiserver and its etcd on loopback. No controller, scheduler or kubelet runs."""

import gzip
import json
import os
import secrets
import subprocess

import tool
from harness import wait_for
from local_stack import Stack, free_port

NAMESPACE = "llm"


class ApiServer(Stack):
    def boot(self):
        programs, token = tool.kubernetes(), secrets.token_hex(16)
        clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
        self.start(
            *("etcd", programs / "etcd", "--data-dir=etcd", f"--initial-cluster=default={peers}"),
            *(f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"),
            *(f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"),
        )
        port = free_port()
        (self.folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
        subprocess.run(["openssl", "genrsa", "-out", self.folder / "accounts.key"], check=True)
        self.start(
            *("kube-apiserver", programs / "kube-apiserver", f"--etcd-servers={clients}", "--cert-dir=tls"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}"),
            *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24"),
            *("--token-auth-file=tokens", "--service-account-issuer=https://cluster.invalid"),
            *("--service-account-key-file=accounts.key", "--service-account-signing-key-file=accounts.key"),
        )
        cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "tls/apiserver.crt"}
        context = {"cluster": "test", "user": "test", "namespace": NAMESPACE}
        config = {
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": context}],
        }
        (self.folder / "kubeconfig").write_text(json.dumps(config))

        def is_ready():
            self.check()
            return self.kubectl("get", "--raw=/readyz").returncode == 0

        wait_for(is_ready, "kube-apiserver", 300, pause=1)
        accepted(self.kubectl("create", "namespace", NAMESPACE))
        accepted(
            self.kubectl("label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=restricted")
        )

    def install_crds(self, archive):
        accepted(self.kubectl("create", "--filename=-", stdin=gzip.decompress(archive.read_bytes()).decode()))
        wait_for(self._serves_every_crd, "the CRDs", pause=1)

    def _serves_every_crd(self):
        crds = accepted(self.kubectl("get", "crds", "--output=custom-columns=:metadata.name", "--no-headers"))
        return set(crds.split()) <= set(self.kubectl("api-resources", "--output=name").stdout.split())

    def kubectl(self, *arguments, stdin=None):
        return self._run(tool.kubernetes() / "kubectl", *arguments, stdin=stdin)

    def helm(self, *arguments):
        return self._run(tool.helm(), *arguments)

    def apply(self, text, *options):
        """Unknown and repeated fields are refused, and so is whatever draws a warning."""
        strict = ("--server-side", "--validate=strict", "--warnings-as-errors")
        return self.kubectl("apply", *strict, *options, "--filename=-", stdin=text)

    def dry_run(self, text):
        return self.apply(text, "--dry-run=server")

    def _run(self, *command, stdin=None):
        # Nothing else of the environment, which could name a cluster of the developer's.
        env = {"PATH": os.defpath, "HOME": self.folder, "KUBECONFIG": self.folder / "kubeconfig"}
        return subprocess.run(command, input=stdin or "", env=env, capture_output=True, text=True)


def accepted(result):
    assert result.returncode == 0, result.stderr
    return result.stdout


def refusal(result):
    assert result.returncode != 0, result.stdout
    return result.stderr
