"""The cold run: a new interpreter, the stock SDK, gRPC, and a monitor that answers at once."""

import asyncio
import sys
import time
from pathlib import Path

from pulumi.runtime.proto import resource_pb2 as pb

from engine.protocol.server import serving

# What Pulumi's language host does.
LAUNCH = """
import asyncio, runpy, sys
from concurrent.futures import ThreadPoolExecutor
import pulumi.runtime as runtime

loop = asyncio.new_event_loop()
asyncio.set_event_loop(loop)
loop.set_default_executor(ThreadPoolExecutor(32))
runtime.set_all_config({"shop:dbPassword": "swordfish"}, ["shop:dbPassword"])
runtime.configure(runtime.Settings("shop", "dev", sys.argv[1], sys.argv[1], parallel=32, dry_run=True))

def program():
    runpy.run_path(".", run_name="__main__")

loop.run_until_complete(runtime.run_in_stack(program))
"""

_FEATURES = [each for name, each in vars(pb).items() if name.startswith("RESOURCE_MONITOR_FEATURE_") and each]


async def _cold_run(folder: Path, python: str | Path) -> tuple[float, int]:
    registered = 0

    async def answer(method: str, message: bytes) -> bytes:
        nonlocal registered
        if method.endswith("/GetDeploymentInfo"):
            return pb.DeploymentInfo(supportedFeatures=_FEATURES).SerializeToString()
        if method.endswith("/SupportsFeature"):
            return pb.SupportsFeatureResponse(hasSupport=True).SerializeToString()
        if not method.endswith("/RegisterResource"):
            return b""
        request = pb.RegisterResourceRequest.FromString(message)
        registered += 1
        if request.custom:
            request.object.get_or_create_struct("metadata")["name"] = request.name
        urn = f"urn:pulumi:dev::shop::{request.type}::{request.name}"
        return pb.RegisterResourceResponse(urn=urn, object=request.object).SerializeToString()

    async with serving(answer) as address:
        began = time.perf_counter()
        child = await asyncio.create_subprocess_exec(python, "-P", "-c", LAUNCH, address, cwd=folder)
        assert await child.wait() == 0
        return time.perf_counter() - began, registered


def cold_run(folder: Path, resources: int) -> float:
    own = folder / "venv/bin/python"
    seconds, registered = asyncio.run(_cold_run(folder, own if own.exists() else sys.executable))
    assert registered == resources + 1
    return seconds
