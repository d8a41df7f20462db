"""The message for a request that RBAC denies."""


def denied(action: str, verbs: str, resource: str, namespace: str) -> str:
    return f'you may not {action} in the namespace "{namespace}": that needs {verbs} on {resource}'
