name: platform
description: Namespaces and the domain
runtime: python
