"""The process that watches Stacks and starts their runs. Only this needs the extra `controller`."""
