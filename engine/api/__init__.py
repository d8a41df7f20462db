"""The facades that front ends use. Secrets are masked in everything that leaves through them."""
