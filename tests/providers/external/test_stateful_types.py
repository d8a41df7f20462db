"""Which types of plugins and Terraform hold data."""

import pytest

from engine.providers.external.stateful_types import holds_data

STATEFUL = """
    aws:rds/instance:Instance aws:rds/cluster:Cluster aws:s3/bucketV2:BucketV2 aws:ebs/volume:Volume aws:kms/key:Key
    aws:dynamodb/table:Table aws:efs/fileSystem:FileSystem aws-native:rds:DbInstance aws-native:s3:Bucket
    gcp:sql/databaseInstance:DatabaseInstance gcp:kms/cryptoKey:CryptoKey gcp:compute/disk:Disk
    google-native:sqladmin/v1beta4:Instance azure:storage/account:Account azure:keyvault/key:Key
    azure-native:storage/v20230101:StorageAccount azure-native:resources:ResourceGroup
    digitalocean:index/databaseCluster:DatabaseCluster cloudflare:index/r2Bucket:R2Bucket
    kubernetes:core/v1:PersistentVolumeClaim terraform:aws:aws_db_instance terraform:aws_west:aws_s3_bucket
    terraform:google:google_sql_database_instance terraform:azurerm:azurerm_managed_disk
    terraform:kubernetes:kubernetes_namespace_v1 terraform:hcloud:hcloud_volume
    terraform:openstack:openstack_blockstorage_volume_v3
"""
STATELESS = """
    aws:ec2/routeTable:RouteTable aws:ec2/instance:Instance aws:ec2/keyPair:KeyPair aws:iam/accessKey:AccessKey
    aws:s3/bucketPolicy:BucketPolicy aws:ecs/cluster:Cluster gcp:compute/backendBucket:BackendBucket
    gcp:serviceaccount/key:Key random:index/randomPassword:RandomPassword terraform:aws:aws_route_table
    terraform:aws:aws_volume_attachment terraform:google:google_compute_attached_disk
    pulumi-python:dynamic:Resource malformed
"""


@pytest.mark.parametrize(("types", "expected"), [(STATEFUL, True), (STATELESS, False)], ids=["yes", "no"])
def test_well_known_types(types, expected):
    assert [each for each in types.split() if holds_data(each) != expected] == []
