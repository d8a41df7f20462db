"""GitOps: the `Stack` resource, the controller that watches it, and the runs that the controller starts.

The controller never fetches or runs a repository's code, and a run never has the controller's rights. A run gets a
`RunRequest` in its environment, and answers with a `RunReport` in a ConfigMap.
"""
