"""The package `bicep`: a Bicep file, deployed as an Azure deployment stack."""
