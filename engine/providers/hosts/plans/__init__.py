"""Checks and runs Bolt plans: the Puppet language, with the actions of `bolt` and `apply` as its functions."""
