"""Checks a JSON list of Kubernetes objects, from stdin, against types generated from their schemas."""

import importlib
import json
import sys
from typing import Any

MODULES = {
    "": "kubernetes.core",
    "apps": "kubernetes.apps",
    "networking.k8s.io": "kubernetes.networking",
    "policy": "kubernetes.policy",
    "extensions.istio.io": "istio.extensions",
    "networking.istio.io": "istio.networking",
    "security.istio.io": "istio.security",
    "monitoring.coreos.com": "prometheus_operator",
}


def check(manifest: dict[str, Any]) -> None:
    group, _, version = manifest["apiVersion"].rpartition("/")
    kind = getattr(importlib.import_module(f"cloudcoil.models.{MODULES[group]}.{version}"), manifest["kind"])
    kind.model_validate_json(json.dumps(manifest), strict=True, extra="forbid", by_name=False)


if __name__ == "__main__":
    for manifest in json.load(sys.stdin):
        try:
            check(manifest)
        except ValueError as error:
            sys.exit(str(error))
