#!/bin/bash
# Sets Kafka up only if the command is the image's own.
set -eu
# shellcheck source=/dev/null
. /opt/bitnami/scripts/libkafka.sh
[[ $* != */run.sh* ]] || (set_up)
exec "$@"
