"""From YAML files and kustomize folders to objects, and from objects to the members of a component."""
