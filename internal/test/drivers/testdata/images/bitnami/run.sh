#!/bin/bash
set -eu
config=/opt/bitnami/kafka/config
[[ ! -f $config/kafka_jaas.conf ]] || export KAFKA_OPTS="${KAFKA_OPTS-} -Djava.security.auth.login.config=$config/kafka_jaas.conf"
exec /opt/bitnami/kafka/bin/kafka-server-start.sh "$config/server.properties" "$@"
