name: database
description: PostgreSQL, with storage
runtime: python
