name: bicep-python
description: An Azure resource group and a storage account, from Bicep files
runtime: python
template:
  quickstart: Run `az login`, and `stackdeck config set bicep:subscriptionId ID`.
