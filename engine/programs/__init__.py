"""Runs a Pulumi program in a child process and answers its calls."""

import os

# gRPC writes its own log lines (when a program exits, for example) to standard error, which would corrupt the screen.
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
