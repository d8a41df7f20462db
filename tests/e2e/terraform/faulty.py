"""A Terraform provider on protocol 5 that misbehaves as the attribute `trouble` of a `faulty_thing` says."""

import os
from concurrent.futures import ThreadPoolExecutor

import grpc
import msgpack

from engine.providers.terraform.messages import pb

UNKNOWN = msgpack.ExtType(0, b"\0")
ATTRIBUTES = [
    pb.Attribute5(name="id", type=b'"string"', computed=True),
    pb.Attribute5(name="size", type=b'"number"', optional=True),
    pb.Attribute5(name="trouble", type=b'"string"', optional=True),
    pb.Attribute5(name="password", type=b'"string"', optional=True, write_only=True),
]
RESULTS = {
    "departs": {"size": 99},
    "legacy": {"size": 99},
    "unknown": {"size": UNKNOWN},
    "infinity": {"size": float("inf")},
}


def value(given):
    return pb.Value(msgpack=msgpack.packb(given))


def schemas(_):
    schema = pb.Schema(block=pb.Block(attributes=[each.SerializeToString() for each in ATTRIBUTES]))
    return pb.Schemas(resources=[pb.Entry(name="faulty_thing", schema=schema.SerializeToString())])


def upgrade(message):
    return pb.Upgraded(state=pb.Value(json=pb.Upgrade.FromString(message).state.json))


def plan(message):
    request = pb.Plan.FromString(message)
    proposed = msgpack.unpackb(request.proposed.msgpack)
    is_forced = msgpack.unpackb(request.config.msgpack)["password"] == "new"
    return pb.Planned(
        state=value(proposed | {"id": proposed["id"] or UNKNOWN}),
        replaces=[pb.Path(steps=[pb.Step(attribute="password")])] if is_forced else [],
    )


def apply(message):
    request = pb.Apply.FromString(message)
    prior, planned = msgpack.unpackb(request.prior.msgpack), msgpack.unpackb(request.planned.msgpack)
    if planned is None:
        return pb.Applied(state=value(prior if prior["trouble"] == "stays" else None))
    result = planned | {"id": "thing-1"} | RESULTS.get(planned["trouble"], {})
    return pb.Applied(state=value(result), legacy=planned["trouble"] == "legacy")


class Methods(grpc.GenericRpcHandler):
    def service(self, details):
        known = {
            "GetSchema": schemas,
            "UpgradeResourceState": upgrade,
            "PlanResourceChange": plan,
            "ApplyResourceChange": apply,
        }
        answer = known.get(details.method.rpartition("/")[2], lambda _: pb.Empty())
        return grpc.unary_unary_rpc_method_handler(lambda message, _: answer(message).SerializeToString())


server, socket = (
    grpc.server(ThreadPoolExecutor(), [Methods()]),
    f"{os.environ['PLUGIN_UNIX_SOCKET_DIR']}/faulty",
)
server.add_insecure_port(f"unix:{socket}")
server.start()
print(f"1|5|unix|{socket}|grpc", flush=True)
server.wait_for_termination()
