"""A plan as its edits: like changes grouped, consequences folded, and losses first. Pure functions."""
