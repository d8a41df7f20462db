"""The part of `pulumi_aws` that can run on Terraform's provider.

A property is its attribute's name in camel case, and a block of at most one is a single object. Each entry lists the
exceptions, by Terraform's dotted names. Tests check every entry against the SDK's annotations, and run it on moto.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

SDK_VERSION = "7.51.1"
PROVIDER_VERSION = "6.46.0"


@dataclass(frozen=True, slots=True)
class Naming:
    """How a name is made for a resource that declares none."""

    attribute: str = "name"
    longest: int = 128
    lower: bool = False
    random: bool = True
    """Whether a random suffix is added to the resource's name."""


@dataclass(frozen=True)
class TypeMapping:
    terraform: str
    renamed: Mapping[str, str] = field(default_factory=dict)
    """Pulumi's names by Terraform's. Most are plurals."""
    single: tuple[str, ...] = ()
    """Lists that the SDK has as one object, though the schema sets no limit."""
    documents: tuple[str, ...] = ()
    """JSON texts that a program may give as a map."""
    naming: Naming | None = None
    coexists: bool = False
    """Whether AWS generates the id, so that a replacement can be created before the old object is deleted."""


_FILTERS = {"filter": "filters"}

PROVIDER = TypeMapping(
    "aws",
    {"assume_role": "assumeRoles", "user_agent": "userAgents"},
    single=("assume_role_with_web_identity", "default_tags", "ignore_tags"),
)

RESOURCES = {
    "aws:s3/bucket:Bucket": TypeMapping(
        "aws_s3_bucket",
        {
            "cors_rule": "corsRules",
            "grant": "grants",
            "lifecycle_rule": "lifecycleRules",
            "lifecycle_rule.transition": "transitions",
            "lifecycle_rule.noncurrent_version_transition": "noncurrentVersionTransitions",
        },
        documents=("policy",),
        naming=Naming("bucket", 63, lower=True),
    ),
    "aws:s3/bucketObjectv2:BucketObjectv2": TypeMapping(
        "aws_s3_object", naming=Naming("key", 1024, random=False)
    ),
    "aws:s3/bucketOwnershipControls:BucketOwnershipControls": TypeMapping("aws_s3_bucket_ownership_controls"),
    "aws:s3/bucketPolicy:BucketPolicy": TypeMapping("aws_s3_bucket_policy", documents=("policy",)),
    "aws:s3/bucketPublicAccessBlock:BucketPublicAccessBlock": TypeMapping(
        "aws_s3_bucket_public_access_block"
    ),
    "aws:s3/bucketServerSideEncryptionConfiguration:BucketServerSideEncryptionConfiguration": TypeMapping(
        "aws_s3_bucket_server_side_encryption_configuration", {"rule": "rules"}
    ),
    "aws:s3/bucketVersioning:BucketVersioning": TypeMapping("aws_s3_bucket_versioning"),
    "aws:iam/instanceProfile:InstanceProfile": TypeMapping("aws_iam_instance_profile", naming=Naming()),
    "aws:iam/policy:Policy": TypeMapping("aws_iam_policy", documents=("policy",), naming=Naming()),
    "aws:iam/role:Role": TypeMapping(
        "aws_iam_role",
        {"inline_policy": "inlinePolicies"},
        documents=("assume_role_policy",),
        naming=Naming(longest=64),
    ),
    "aws:iam/rolePolicy:RolePolicy": TypeMapping(
        "aws_iam_role_policy", documents=("policy",), naming=Naming()
    ),
    "aws:iam/rolePolicyAttachment:RolePolicyAttachment": TypeMapping("aws_iam_role_policy_attachment"),
    "aws:iam/user:User": TypeMapping("aws_iam_user", naming=Naming(longest=64)),
    "aws:ec2/eip:Eip": TypeMapping("aws_eip", coexists=True),
    "aws:ec2/instance:Instance": TypeMapping(
        "aws_instance",
        {
            "ebs_block_device": "ebsBlockDevices",
            "ephemeral_block_device": "ephemeralBlockDevices",
            "network_interface": "networkInterfaces",
            "secondary_network_interface": "secondaryNetworkInterfaces",
        },
        coexists=True,
    ),
    "aws:ec2/internetGateway:InternetGateway": TypeMapping("aws_internet_gateway"),
    "aws:ec2/keyPair:KeyPair": TypeMapping("aws_key_pair", naming=Naming("key_name", 255)),
    "aws:ec2/routeTable:RouteTable": TypeMapping("aws_route_table", {"route": "routes"}, coexists=True),
    "aws:ec2/routeTableAssociation:RouteTableAssociation": TypeMapping("aws_route_table_association"),
    "aws:ec2/securityGroup:SecurityGroup": TypeMapping("aws_security_group", naming=Naming(longest=255)),
    "aws:ec2/subnet:Subnet": TypeMapping("aws_subnet"),
    "aws:ec2/vpc:Vpc": TypeMapping("aws_vpc", coexists=True),
}

FUNCTIONS = {
    "aws:index/getAvailabilityZones:getAvailabilityZones": TypeMapping("aws_availability_zones", _FILTERS),
    "aws:index/getCallerIdentity:getCallerIdentity": TypeMapping("aws_caller_identity"),
    "aws:index/getRegion:getRegion": TypeMapping("aws_region"),
    "aws:iam/getPolicyDocument:getPolicyDocument": TypeMapping(
        "aws_iam_policy_document", {"statement": "statements", "statement.condition": "conditions"}
    ),
    "aws:ec2/getAmi:getAmi": TypeMapping("aws_ami", _FILTERS),
    "aws:ec2/getVpc:getVpc": TypeMapping("aws_vpc", _FILTERS),
}
