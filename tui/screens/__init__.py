"""The screens that hold the panes, and the code that opens them."""
