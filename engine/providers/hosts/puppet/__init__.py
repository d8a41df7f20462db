"""The Puppet language: its parser, evaluator, templates and catalogs. It knows nothing of hosts."""
