"""A real Kubernetes control plane on loopback, with a simulated node."""

from engine.sandbox.lifecycle import Sandbox, SandboxStatus

__all__ = ["Sandbox", "SandboxStatus"]
