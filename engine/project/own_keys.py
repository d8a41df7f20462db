"""Tells a project's own config keys from a provider's settings, when the project has the provider's name.

Both are then stored as `NAME:KEY`. Pulumi's plugins ignore a key that they don't know, but a built-in provider
refuses it.
"""

_SETTINGS = {
    "bicep": {"endpoint", "subscriptionId"},
    "hosts": {"inventory"},
    "kubernetes": {
        *("alwaysRender", "cluster", "clusterIdentifier", "context", "deleteUnreachable"),
        *("enableConfigMapMutable", "enablePatchForce", "enableSecretMutable", "enableServerSideApply"),
        *("helmReleaseSettings", "kubeClientSettings", "kubeconfig", "namespace", "renderYamlToDirectory"),
        *("skipUpdateUnreachable", "strictMode", "suppressDeprecationWarnings", "suppressHelmHookWarnings"),
        "upsertExistingObjects",
    },
}


def is_own_key(key: str, project: str) -> bool:
    """Whether `key` is the project's, though a built-in provider has the same namespace."""
    namespace, _, name = key.partition(":")
    return namespace == project and namespace in _SETTINGS and name not in _SETTINGS[namespace]
