#!/bin/sh
set -eu
if command -v apt-get >/dev/null; then
  export DEBIAN_FRONTEND=noninteractive
  apt-get -q update
  apt-get -q install -y curl jq unzip
else
  dnf install -y curl jq unzip
fi
