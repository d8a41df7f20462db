"""Which types of Pulumi's plugins and Terraform's providers hold data that is lost when their object is deleted.

No protocol reports this, so it is inferred from the type's name: from its last word, or a list for its provider.
Servers and single objects in a bucket are not included: a program declares their content, and replaces them routinely.
"""

import re
from functools import cache

from engine.model.plugin import TERRAFORM

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_VERSION = re.compile(r"(?<=[a-z0-9])(_v\d+|V\d+)$")

_LAST_WORDS = frozenset(
    {
        *("backup", "bucket", "database", "dataset", "db", "disk", "keyspace", "queue"),
        *("repository", "snapshot", "table", "topic", "vault", "volume"),
    }
)
# Types that end in one of those words, but only route to data, refer to it or describe it.
_WITHOUT_DATA = re.compile(
    "(route|routing|policy|configured)table|attacheddisk|(backend|export)bucket|(job|session)queue|notificationtopic"
    "|^(datasync|datafactory|datashare|dataprotectionbackuppolicy|iothubendpoint|iotendpoint|streamanalytics)"
)

_AWS = """
    cloudhsm_v2_cluster cloudwatch_log_group logs_log_group cognito_user_pool db_instance rds_instance rds_db_instance
    rds_cluster rds_db_cluster rds_global_cluster directory_service_directory docdb_cluster docdb_db_cluster
    docdb_global_cluster docdbelastic_cluster docdb_elastic_cluster dsql_cluster dynamodb_table_replica efs_file_system
    elasticache_cluster elasticache_cache_cluster elasticache_replication_group elasticache_serverless_cache
    elasticsearch_domain opensearch_domain opensearchservice_domain opensearchserverless_collection
    opensearch_serverless_collection kinesis_stream kinesis_video_stream kms_key kms_external_key kms_replica_key
    kms_replica_external_key memorydb_cluster memorydb_multi_region_cluster mq_broker msk_cluster
    msk_serverless_cluster neptune_cluster neptune_db_cluster neptune_global_cluster neptunegraph_graph
    prometheus_workspace amp_workspace aps_workspace qldb_ledger redshift_cluster redshiftserverless_namespace
    secretsmanager_secret timestreaminfluxdb_db_instance timestreaminfluxdb_db_cluster
    acmpca_certificate_authority paymentcryptography_key s3vectors_index
"""
_GOOGLE = """
    alloydb_cluster bigtable_instance filestore_instance kms_crypto_key kms_crypto_key_version kms_key_ring
    logging_project_bucket_config managed_kafka_cluster memorystore_instance privateca_certificate_authority
    certificateauthority_authority project organizations_project pubsub_subscription redis_cluster redis_instance
    secret_manager_secret secret_manager_regional_secret spanner_instance sql_database_instance
    healthcare_dicom_store healthcare_fhir_store healthcare_hl7_v2_store healthcare_hl7_store lustre_instance
    parallelstore_instance
"""
# Deleting a resource group deletes all that is in it.
_AZURE = """
    resource_group core_resource_group resources_resource_group storage_account storage_storage_account
    storage_container storage_blob_container storage_share storage_file_share container_registry
    containerservice_registry containerregistry_registry cosmosdb_account cosmosdb_database_account
    documentdb_database_account cosmosdb_sql_container cosmosdb_sql_resource_sql_container
    documentdb_sql_resource_sql_container cosmosdb_mongo_collection cosmosdb_gremlin_graph
    cosmosdb_postgresql_cluster cosmosdb_cassandra_cluster mongo_cluster cosmosdb_mongo_cluster
    eventhub eventhub_event_hub eventhub_namespace eventhub_event_hub_namespace servicebus_namespace
    key_vault_key keyvault_certificate key_vault_secret key_vault_managed_hardware_security_module
    key_vault_managed_hardware_security_module_key kusto_cluster log_analytics_workspace
    operationalinsights_workspace operationalinsights_analytics_workspace mariadb_server mssql_server sql_server
    mssql_managed_instance sql_managed_instance mysql_server mysql_flexible_server dbformysql_server
    postgresql_server postgresql_flexible_server dbforpostgresql_server redis_cache redis_redis cache_redis
    redis_enterprise_cluster managed_redis search_service synapse_sql_pool synapse_workspace
"""
# Terraform's names without the provider's, and Pulumi's modules and kinds. Underscores and case don't count.
_LISTED = {
    "aws": _AWS,
    "aws-native": _AWS,
    "awscc": _AWS,
    "gcp": _GOOGLE,
    "google": _GOOGLE,
    "google-native": f"{_GOOGLE} sqladmin_instance cloudkms_crypto_key file_instance bigtableadmin_instance",
    "azure": _AZURE,
    "azure-native": _AZURE,
    "azurerm": _AZURE,
    "alicloud": "db_instance rds_instance kms_key kvstore_instance mongodb_instance polardb_cluster",
    "cloudflare": "workers_kv_namespace",
    "digitalocean": "database_cluster container_registry",
    "ec": "deployment",
    "kubernetes": """
        persistent_volume_claim core_persistent_volume_claim namespace core_namespace
        apiextensions_custom_resource_definition
    """,
    "linode": "database_mysql database_postgresql",
    "mongodbatlas": "advanced_cluster cluster flex_cluster serverless_instance",
    "oci": "kms_key database_db_system mysql_mysql_db_system",
    "postgresql": "schema",
    "scaleway": "rdb_instance databases_instance redis_cluster",
    "snowflake": "schema",
    "vault": "mount transit_secret_backend_key",
}


@cache
def holds_data(type_: str) -> bool:
    """Whether a type such as `aws:rds/instance:Instance` or `terraform:aws:aws_db_instance` holds data."""
    package, module, kind = (*type_.split(":"), "", "")[:3]
    if package == TERRAFORM:
        # The middle part is the stack's local name for the provider, so use the type's prefix instead.
        package, _, kind = kind.partition("_")
        module = ""
    module = "" if module.startswith("index") else re.split(r"[/.]", module)[0]
    kind = _VERSION.sub("", kind)
    name, words = _normalised(module + kind), ["", *(word.lower() for word in _WORD.findall(kind))]
    if words[-1] in _LAST_WORDS or name.endswith("filesystem"):
        return not _WITHOUT_DATA.search(name)
    return name in map(_normalised, _LISTED.get(package, "").split())


def _normalised(name: str) -> str:
    return name.replace("_", "").lower()
