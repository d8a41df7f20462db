"""A component's providers reach a plugin's component inside it, which the Node.js SDK leaves to the engine."""

from engine.model.urn import Urn
from engine.protocol.messages import provider_pb2


def test_a_plugins_component_gets_the_providers_of_the_components_around_it(node, recorded):
    given = {}

    async def delegate(goal):
        async def construct(method, message):
            request = provider_pb2.ConstructRequest.FromString(message)
            providers = {package: each.split("::")[-2] for package, each in request.providers.items()}
            given[goal.name] = (goal.provider and goal.provider.urn.name, providers)
            urn = Urn.of("dev", "shop", goal.type, goal.name, goal.parent)
            return provider_pb2.ConstructResponse(urn=urn).SerializeToString()

        return construct

    recorded.delegate = delegate
    program = """
    class Provider extends pulumi.ProviderResource {}
    const remote = (name, options) => new pulumi.ComponentResource("awsx:ec2:Vpc", name, {}, options, true);
    const [eu, us] = ["eu", "us"].map((name) => new Provider("aws", name));
    const outer = new pulumi.ComponentResource("test:index:Outer", "outer", {}, { providers: [eu] });
    const inner = new pulumi.ComponentResource("test:index:Inner", "inner", {}, { parent: outer });
    remote("nested", { parent: inner });
    remote("own", { parent: inner, providers: [us] });
    remote("outside", {});
    """
    node.write(node.entry, node.header + program)

    node.loop.run(node.start(recorded))

    assert given == {"nested": (None, {"aws": "eu"}), "own": (None, {"aws": "us"}), "outside": (None, {})}
