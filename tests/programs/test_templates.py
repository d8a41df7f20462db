"""The Python templates that need no cluster, on the real SDKs."""

import json

import pytest

from engine.project.scaffold import create_project
from tests.programs.conftest import RecordingRegistrar


class Cloud(RecordingRegistrar):
    """Adds the outputs that the program builds on."""

    async def register(self, goal):
        answer = await super().register(goal)
        made = {
            "arn": f"arn:{goal.name}",
            "name": f"{goal.name}-1",
            "bucket": "files-1",
            "publicIp": "192.0.2.1",
        }
        self.by_type[goal.type.rpartition(":")[2]] = goal
        return type(answer)(answer.urn, answer.id, {**made, **answer.outputs})

    async def invoke(self, token, args, *_):
        self.invokes.append(token)
        return {"id": "ami-1"}


def test_the_empty_template_runs(harness):
    create_project("python", harness.folder)

    assert harness.run(config={"shop:name": "you"}).exports == {"greeting": "Hello, you!"}


@pytest.mark.slow
def test_the_aws_template_declares_an_instance_that_may_read_its_bucket(harness):
    create_project("aws-python", harness.folder)
    cloud = Cloud()
    cloud.by_type = made = {}

    harness.loop.run(harness.start(cloud, config={"shop:httpFrom": "203.0.113.0/24"}))

    assert cloud.result.clean, cloud.diagnostics
    assert cloud.diagnostics == []
    assert set(made) == {
        "Stack",
        "Bucket",
        "Role",
        "RolePolicy",
        "InstanceProfile",
        "SecurityGroup",
        "Instance",
    }
    assert cloud.invokes == ["aws:ec2/getAmi:getAmi"]
    assert made["Instance"].inputs == {
        "ami": "ami-1",
        "instanceType": "t3.micro",
        "iamInstanceProfile": "server-1",
        "vpcSecurityGroupIds": ["server-id"],
    }
    statements = json.loads(made["RolePolicy"].inputs["policy"])["Statement"]
    assert [each["Resource"] for each in statements] == ["arn:files", "arn:files/*"]
    assert made["SecurityGroup"].inputs["ingress"][0]["cidrBlocks"] == ["203.0.113.0/24"]
    assert cloud.exports == {"bucket": "files-1", "public_ip": "192.0.2.1"}
