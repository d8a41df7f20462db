name: wordpress
description: WordPress and MariaDB, with storage and a secret password
runtime: python
