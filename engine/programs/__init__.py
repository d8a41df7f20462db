"""Runs a Pulumi program in a child process and answers its calls."""

import os

# gRPC's own notes, such as that a program has ended, go straight to standard error and so over the screen.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
