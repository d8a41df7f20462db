name: wordpress
description: WordPress and MariaDB, with storage
runtime: python
