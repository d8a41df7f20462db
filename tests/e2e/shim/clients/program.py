"""The program that the Python client deploys, inline or from a folder."""

import pulumi


def program():
    config = pulumi.Config()
    page = pulumi.CustomResource(
        "kubernetes:core/v1:ConfigMap",
        "page",
        {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {"name": "page"},
            "data": {"title": config.require("title"), "token": config.require_secret("token")},
        },
    )
    pulumi.log.warn("a warning")
    pulumi.export("id", page.id)
    pulumi.export("token", config.require_secret("token"))
