name: services
description: Eight services behind a proxy
runtime: python
