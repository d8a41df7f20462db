"""A provider plugin for tests, built on Pulumi's Python SDK.

Each Box resource is a file in $FAKE_PLUGIN_DIR/AISLE, where `aisle` is a provider setting like a cloud's region.
The input `trouble` injects a failure. Every call is recorded in $FAKE_PLUGIN_DIR/calls.
"""

import asyncio
import json
import os
import sys
import time
import uuid
from pathlib import Path

import grpc
import pulumi
import pulumi.provider.server
from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.struct_pb2 import Struct
from pulumi.provider.experimental import provider as sdk
from pulumi.provider.experimental.property_value import PropertyValue
from pulumi.provider.experimental.server import ProviderServicer
from pulumi.runtime import proto, rpc
from pulumi.runtime.proto import engine_pb2_grpc, provider_pb2_grpc, status_pb2

ROOT, ENGINE = Path(os.environ["FAKE_PLUGIN_DIR"]), sys.argv[-1]
REPLACE_KEYS = ("name", "wood", "rack")
# For the deepest value that the engine takes.
sys.setrecursionlimit(5000)


def plain(values):
    return MessageToDict(PropertyValue.marshal_map(values))


def wrapped(values):
    return PropertyValue.unmarshal_map(ParseDict(values, Struct()))


def unwrap_secret(value):
    return rpc.unwrap_rpc_secret(value)


def record_call(call, about=""):
    with (ROOT / "calls").open("a") as file:
        file.write(json.dumps([os.getpid(), f"{call} {about.rpartition('::')[2]}".strip()]) + "\n")


async def log(severity, text, urn, status=False):
    async with grpc.aio.insecure_channel(ENGINE) as channel:
        request = proto.LogRequest(severity=severity, message=text, urn=urn, ephemeral=status)
        await engine_pb2_grpc.EngineStub(channel).Log(request)


class PartialFailure(Exception):
    pass


class FakeProvider(sdk.Provider):
    def __init__(self):
        self.config, self.parameter, self.cancelled, self.jammed = {}, "", asyncio.Event(), None

    def file(self, id_, state):
        """An id is unique only within a rack."""
        folder = ROOT / state.get("rack", self.config["aisle"])
        folder.mkdir(exist_ok=True)
        return folder / id_

    async def parameterize(self, request):
        record_call("parameterize")
        self.parameter = request.parameters.value.decode()
        return sdk.ParameterizeResponse(request.parameters.name, request.parameters.version)

    async def check_config(self, request):
        inputs = {"aisle": "north"} | plain(request.new_inputs)
        failures = (
            [sdk.CheckFailure("aisle", "there is no such aisle")] if inputs["aisle"] == "nowhere" else []
        )
        return sdk.CheckResponse(wrapped(inputs), failures)

    async def diff_config(self, request):
        is_moved = plain(request.old_state)["aisle"] != plain(request.new_inputs)["aisle"]
        return sdk.DiffResponse(changes=True, replaces=["aisle"] if is_moved else [])

    async def configure(self, request):
        record_call("configure")
        if (credentials := Path.home() / ".aws/credentials").exists():
            self.identity = json.loads(credentials.read_text())
        self.config = {key: unwrap_secret(value) for key, value in plain(request.args).items()}
        return sdk.ConfigureResponse(accept_secrets=True, supports_preview=True)

    async def check(self, request):
        record_call("check", request.urn)
        inputs, old = plain(request.new_inputs), plain(request.old_inputs)
        inputs.setdefault("name", old.get("name") or f"{request.name}-{request.random_seed.hex()[:6]}")
        if "colour" in inputs:
            await log(proto.WARNING, "<{%fg 3%}>colour is deprecated<{%reset%}>", request.urn)
        failures = [sdk.CheckFailure("size", "must be positive")] if inputs.get("size") == 0 else []
        return sdk.CheckResponse(wrapped(inputs), failures)

    async def diff(self, request):
        record_call("diff", request.urn)
        old, new, kinds = plain(request.old_state), plain(request.new_inputs), sdk.PropertyDiffKind
        paths = {
            key: kinds.UPDATE_REPLACE if key in REPLACE_KEYS else kinds.UPDATE
            for key in (*REPLACE_KEYS, "size", "content")
            if unwrap_secret(old.get(key)) != unwrap_secret(new.get(key))
        }
        if "recipe" in new and Path(new["recipe"]).read_text() != old.get("baked"):
            paths["recipe"] = kinds.UPDATE
        before, after = old.get("tags", {}), new.get("tags", {})
        paths |= {
            f'tags["{key}"]': kinds.UPDATE for key in before | after if before.get(key) != after.get(key)
        }
        return sdk.DiffResponse(
            changes=bool(paths),
            detailed_diff={path: sdk.PropertyDiff(kind, True) for path, kind in paths.items()},
        )

    async def store(self, id_, state, urn):
        trouble = state.get("trouble")
        await log(proto.INFO, "sawing", urn, status=True)
        await log(proto.INFO, f"packed {unwrap_secret(state.get('content'))}", urn)
        if trouble == "refuse":
            raise ValueError("out of space")
        if "recipe" in state:
            state["baked"] = Path(state["recipe"]).read_text()
        state |= {"opener": self.config.get("token", ""), "flavour": self.parameter}
        self.file(id_, state).write_text(json.dumps(state))
        if trouble == "die":
            print("panic: the plugin crashed", file=sys.stderr, flush=True)
            os._exit(2)
        if trouble == "hang":
            await self.cancelled.wait()
        if trouble in ("jam", "hang"):
            self.jammed = proto.ErrorResourceInitFailed(
                id=id_, properties=ParseDict(state, Struct()), reasons=["the lid is jammed"]
            )
            raise PartialFailure
        return wrapped({key: value for key, value in state.items() if key != "opener"})

    async def create(self, request):
        record_call("preview" if request.preview else "create", request.urn)
        state = plain(request.properties)
        if request.preview:
            return sdk.CreateResponse("", request.properties)
        return sdk.CreateResponse(
            state["name"], await self.store(state["name"], state | {"serial": uuid.uuid4().hex}, request.urn)
        )

    async def update(self, request):
        record_call("preview" if request.preview else "update", request.urn)
        state = plain(request.news) | {"serial": plain(request.olds)["serial"]}
        return sdk.UpdateResponse(
            wrapped(state) if request.preview else await self.store(request.resource_id, state, request.urn)
        )

    async def delete(self, request):
        record_call("delete", request.urn)
        self.file(request.resource_id, plain(request.properties)).unlink()

    async def read(self, request):
        if (block := ROOT / "block reads").exists():
            record_call("blocked")
        # This holds up every other call to this process too.
        while block.exists():
            time.sleep(0.02)
        rack, _, id_ = request.resource_id.rpartition("/")
        file = self.file(id_, {"rack": rack} if rack else plain(request.properties))
        if not file.exists():
            return sdk.ReadResponse("", {}, {})
        state = json.loads(file.read_text())
        del state["opener"]
        inputs = {key: value for key, value in state.items() if key not in ("serial", "flavour", "trouble")}
        return sdk.ReadResponse(id_, wrapped(state), wrapped(inputs))

    async def invoke(self, request):
        record_call("invoke")
        if request.tok == "fake:index:whoAmI":
            return sdk.InvokeResponse(wrapped({"ref": self.ref}))
        if request.tok.startswith("aws:"):
            return sdk.InvokeResponse(wrapped(self.identity))
        return sdk.InvokeResponse(wrapped({"aisle": self.config["aisle"], "echo": plain(request.args)}))

    async def cancel(self):
        record_call("cancel")
        self.cancelled.set()


class Pair(pulumi.ComponentResource):
    def __init__(self, name, inputs=None, options=None):
        super().__init__("fake:index:Pair", name, {}, options)
        if not (options and options.urn):
            inside = pulumi.ResourceOptions(parent=self)
            box = {"size": inputs["size"], "serial": None}
            self.left, _ = (
                pulumi.CustomResource("fake:index:Box", f"{name}-{side}", dict(box), inside) for side in "lr"
            )
            self.register_outputs({"serial": self.left.serial})


class Components(pulumi.provider.Provider):
    def construct(self, name, resource_type, inputs, options=None):
        if name == "broken":
            raise pulumi.InputPropertyError("size", "is too large for a pair")
        pair = Pair(name, inputs, options)
        return pulumi.provider.ConstructResult(pair.urn, {"serial": pair.left.serial})

    def call(self, token, args):
        return pulumi.provider.CallResult({"label": pulumi.Output.concat(token, " of ", args["word"])})


class Servicer(ProviderServicer):
    def __init__(self):
        super().__init__([], "1.0.0", FakeProvider(), ENGINE)
        components = pulumi.provider.server.ProviderServicer(Components("1.0.0"), [], ENGINE)
        self.Construct, self.Call = components.Construct, components.Call

    async def Handshake(self, request, context):
        record_call("handshake")
        assert request.engine_address == ENGINE
        return proto.provider_pb2.ProviderHandshakeResponse(
            accept_secrets=True, accept_resources=True, accept_outputs=True
        )

    async def GetSchema(self, request, context):
        file = ROOT / "schema"
        return proto.provider_pb2.GetSchemaResponse(schema=file.read_text() if file.exists() else "")

    async def Configure(self, request, context):
        self._provider.ref = f"{request.urn}::{request.id}"
        return await super().Configure(request, context)

    async def Create(self, request, context):
        answer = await self.with_partial_failure(super().Create(request, context), context)
        trouble = "" if request.preview else MessageToDict(request.properties).get("trouble", "")
        if trouble == "infinity":
            answer.properties["odd"] = float("inf")
        elif trouble.startswith("depth"):
            inner = answer.properties
            for _ in range(int(trouble.split()[1])):
                inner = inner.get_or_create_struct("odd")
        elif trouble == "unavailable":
            await context.abort(grpc.StatusCode.UNAVAILABLE, "the connection broke")
        return answer

    async def Update(self, request, context):
        return await self.with_partial_failure(super().Update(request, context), context)

    async def with_partial_failure(self, writing, context):
        """Fail with an id and a partial state, which the SDK has no API for."""
        try:
            return await writing
        except Exception as error:
            if not isinstance(error.__context__, PartialFailure):
                await context.abort(grpc.StatusCode.UNKNOWN, str(error.__context__))
        status = status_pb2.Status(code=grpc.StatusCode.UNKNOWN.value[0], message="jammed")
        status.details.add().Pack(self._provider.jammed)
        return await context.abort(
            grpc.StatusCode.UNKNOWN, "jammed", (("grpc-status-details-bin", status.SerializeToString()),)
        )


async def serve():
    server = grpc.aio.server()
    provider_pb2_grpc.add_ResourceProviderServicer_to_server(Servicer(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    print(port, flush=True)
    await server.wait_for_termination()


asyncio.run(serve())
