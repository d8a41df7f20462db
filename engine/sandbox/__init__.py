"""A real Kubernetes control plane on loopback, with a simulated node."""

from engine.sandbox.lifecycle import Sandbox, SandboxStatus
from engine.sandbox.passphrase import sandbox_passphrase

__all__ = ["Sandbox", "SandboxStatus", "sandbox_passphrase"]
