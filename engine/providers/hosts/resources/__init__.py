"""The resource types of the package `hosts`."""
