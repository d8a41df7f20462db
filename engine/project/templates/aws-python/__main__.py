"""An EC2 instance in the default VPC, with a role that may read one S3 bucket."""

import json

import pulumi
import pulumi_aws as aws

config = pulumi.Config()

bucket = aws.s3.Bucket("files")

role = aws.iam.Role(
    "server",
    assume_role_policy=json.dumps(
        {
            "Version": "2012-10-17",
            "Statement": [
                {
                    "Effect": "Allow",
                    "Principal": {"Service": "ec2.amazonaws.com"},
                    "Action": "sts:AssumeRole",
                },
            ],
        }
    ),
)

policy = aws.iam.RolePolicy(
    "read-files",
    role=role.name,
    policy=pulumi.Output.json_dumps(
        {
            "Version": "2012-10-17",
            "Statement": [
                {"Effect": "Allow", "Action": "s3:ListBucket", "Resource": bucket.arn},
                {
                    "Effect": "Allow",
                    "Action": "s3:GetObject",
                    "Resource": pulumi.Output.concat(bucket.arn, "/*"),
                },
            ],
        }
    ),
)

profile = aws.iam.InstanceProfile("server", role=role.name)

# Nothing may come in until you say from where: `stackdeck config set httpFrom 203.0.113.0/24`.
http_from = config.get("httpFrom")
firewall = aws.ec2.SecurityGroup(
    "server",
    ingress=[{"protocol": "tcp", "from_port": 80, "to_port": 80, "cidr_blocks": [http_from]}]
    if http_from
    else [],
    egress=[{"protocol": "-1", "from_port": 0, "to_port": 0, "cidr_blocks": ["0.0.0.0/0"]}],
)

image = aws.ec2.get_ami(
    most_recent=True,
    owners=["amazon"],
    filters=[{"name": "name", "values": ["al2023-ami-2023.*-x86_64"]}],
)

server = aws.ec2.Instance(
    "server",
    ami=image.id,
    instance_type=config.get("instanceType", "t3.micro"),
    iam_instance_profile=profile.name,
    vpc_security_group_ids=[firewall.id],
    # Otherwise each image that Amazon publishes would replace the instance.
    opts=pulumi.ResourceOptions(ignore_changes=["ami"], depends_on=[policy]),
)

pulumi.export("bucket", bucket.bucket)
pulumi.export("public_ip", server.public_ip)
