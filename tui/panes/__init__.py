"""The tabs. Each has a tree on one side, and the details of the selected row on the other."""
