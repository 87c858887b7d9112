# shellcheck shell=bash
# Stands in for the library of bitnami/kafka. It has no PEM stores and no TLS to ZooKeeper, and creates no SCRAM users.
# shellcheck source=/dev/null
. /usr/lib/stand-in/lib.bash
file=/opt/bitnami/kafka/config/server.properties
data=/bitnami/kafka/data

override() {
  [[ ! -v $2 ]] || export "KAFKA_CFG_$1=${!2}"
}

from_command() {
  [[ -z ${!2-} ]] || export "KAFKA_CFG_$1=$(eval "${!2}")"
}

derive() {
  local name
  export KAFKA_CFG_SASL_ENABLED_MECHANISMS=${KAFKA_CFG_SASL_ENABLED_MECHANISMS:-PLAIN,SCRAM-SHA-256,SCRAM-SHA-512}
  override LOG_DIRS KAFKA_LOGS_DIRS
  override LOG_SEGMENT_BYTES KAFKA_SEGMENT_BYTES
  override MESSAGE_MAX_BYTES KAFKA_MAX_MESSAGE_BYTES
  override ZOOKEEPER_CONNECTION_TIMEOUT_MS KAFKA_ZOOKEEPER_CONNECT_TIMEOUT_MS
  for name in {,ADVERTISED_}LISTENERS {BROKER,NODE}_ID CONTROLLER_QUORUM_VOTERS PROCESS_ROLES {DEFAULT,OFFSETS_TOPIC}_REPLICATION_FACTOR \
    {DELETE_TOPIC,AUTO_CREATE_TOPICS}_ENABLE INTER_BROKER_LISTENER_NAME LISTENER_SECURITY_PROTOCOL_MAP MESSAGE_MAX_BYTES \
    LOG_{DIRS,FLUSH_INTERVAL_{MESSAGES,MS},MESSAGE_FORMAT_VERSION,RETENTION_{BYTES,CHECK_INTERVALS_MS,HOURS},SEGMENT_BYTES} \
    NUM_{{IO,NETWORK}_THREADS,PARTITIONS,RECOVERY_THREADS_PER_DATA_DIR} SOCKET_{{RECEIVE,SEND}_BUFFER,REQUEST_MAX}_BYTES \
    SSL_ENDPOINT_IDENTIFICATION_ALGORITHM TRANSACTION_STATE_LOG_{MIN_ISR,REPLICATION_FACTOR} ZOOKEEPER_CONNECT{,ION_TIMEOUT_MS}; do
    override "$name" "KAFKA_$name"
  done
  from_command NODE_ID KAFKA_NODE_ID_COMMAND
  from_command CONTROLLER_QUORUM_VOTERS KAFKA_CONTROLLER_QUORUM_VOTERS_COMMAND
  from_command BROKER_ID BROKER_ID_COMMAND
  from_command BROKER_ID KAFKA_BROKER_ID_COMMAND
}

on_kafka_3() { [[ $(</usr/lib/stand-in/release) == [23].* ]]; }

validate() {
  on_kafka_3 || need KAFKA_CFG_PROCESS_ROLES
  if [[ -z ${KAFKA_CFG_PROCESS_ROLES-} ]]; then
    need KAFKA_CFG_ZOOKEEPER_CONNECT
    return
  fi
  need KAFKA_CFG_NODE_ID
  if on_kafka_3; then
    need KAFKA_CFG_CONTROLLER_QUORUM_VOTERS
    [[ -z ${KAFKA_CFG_ZOOKEEPER_CONNECT-} ]] || need KAFKA_CFG_ZOOKEEPER_METADATA_MIGRATION_ENABLE
  fi
}

# put KEY VALUE: a key that the file has is replaced by sed, which reads & and \ in the value.
put() {
  if grep -q "^$1=" "$file"; then
    sed -i $'s\001'"^$1=.*"$'\001'"$1=$2"$'\001' "$file"
  else
    printf '%s=%s\n' "$1" "$2" >>"$file"
  fi
}

put_variables() {
  local name key
  for name in "${!KAFKA_CFG_@}"; do
    key=${name#KAFKA_CFG_} key=${key,,} key=${key//_/.} key=${key//sasl.ssl/sasl_ssl} key=${key//sasl.plaintext/sasl_plaintext}
    put "${key/clientcnxnsocket/clientCnxnSocket}" "${!name}"
  done
}

put_tls() {
  local store key
  put ssl.client.auth "${KAFKA_TLS_CLIENT_AUTH:-required}"
  for store in keystore truststore; do
    [[ -f ${file%/*}/certs/kafka.$store.jks ]] || fail "Mount kafka.$store.jks in /bitnami/kafka/config/certs."
    put "ssl.$store.type" JKS
    put "ssl.$store.location" "${file%/*}/certs/kafka.$store.jks"
  done
  for key in key keystore truststore; do
    [[ -z ${KAFKA_CERTIFICATE_PASSWORD-} ]] || put "ssl.$key.password" "$KAFKA_CERTIFICATE_PASSWORD"
  done
}

# put_logins LISTENER
put_logins() {
  local mechanisms=$KAFKA_CFG_SASL_ENABLED_MECHANISMS mechanism users passwords user='' password='' entry i
  IFS=, read -ra users <<<"${KAFKA_CLIENT_USERS:-user}"
  IFS=, read -ra passwords <<<"${KAFKA_CLIENT_PASSWORDS:-bitnami}"
  if [[ $1 == "${KAFKA_CFG_INTER_BROKER_LISTENER_NAME:-INTERNAL}" ]]; then
    need KAFKA_CFG_SASL_MECHANISM_INTER_BROKER_PROTOCOL
    user=${KAFKA_INTER_BROKER_USER:-user} password=${KAFKA_INTER_BROKER_PASSWORD:-bitnami}
  elif [[ ${KAFKA_CFG_CONTROLLER_LISTENER_NAMES:-CONTROLLER} == *"$1"* ]]; then
    need KAFKA_CFG_SASL_MECHANISM_CONTROLLER_PROTOCOL
    user=${KAFKA_CONTROLLER_USER:-controller_user} password=${KAFKA_CONTROLLER_PASSWORD:-bitnami}
    mechanisms=$KAFKA_CFG_SASL_MECHANISM_CONTROLLER_PROTOCOL users=() passwords=()
    put "listener.name.${1,,}.sasl.enabled.mechanisms" "$mechanisms"
  fi
  [[ ! -f ${file%/*}/kafka_jaas.conf ]] || return 0
  for mechanism in ${mechanisms//,/ }; do
    entry=scram.Scram
    [[ $mechanism != PLAIN ]] || entry=plain.Plain
    entry+="LoginModule required${user:+ username=\"$user\" password=\"$password\"}"
    if [[ $mechanism == PLAIN ]]; then
      for i in "${!users[@]}"; do entry+=" user_${users[i]}=\"${passwords[i]}\""; done
      entry+=${user:+ user_$user=\"$password\"}
    fi
    put "listener.name.${1,,}.${mechanism,,}.sasl.jaas.config" "org.apache.kafka.common.security.$entry;"
  done
}

generate() {
  local map=${KAFKA_CFG_LISTENER_SECURITY_PROTOCOL_MAP-} pair
  # Of Kafka's sample file, these differ from the defaults.
  printf '%s=1\n' offsets.topic.replication.factor transaction.state.log.{replication.factor,min.isr} >"$file"
  put log.dirs "$data"
  put_variables
  for pair in ${map//,/ }; do
    [[ $pair != *:*SSL || ${KAFKA_CFG_LISTENERS-} != *"${pair%:*}"* ]] || put_tls
    [[ $pair != *:SASL* ]] || put_logins "${pair%:*}"
  done
  put_variables
}

format() {
  local id=${KAFKA_KRAFT_CLUSTER_ID-}
  on_kafka_3 || id=${KAFKA_CLUSTER_ID-}
  [[ ! -f $data/meta.properties ]] || id=$(sed -n 's/^cluster\.id=//p' "$data/meta.properties")
  kafka-storage.sh format --config "$file" --ignore-formatted --cluster-id="${id:-$(kafka-storage.sh random-uuid)}"
}

# A mounted server.properties, in either place, switches the variables off.
set_up() {
  derive
  if [[ ! -f $file ]]; then
    [[ ! -d /bitnami/kafka/config ]] || cp -Lr /bitnami/kafka/config/. "${file%/*}"
    [[ -f $file ]] || { validate; generate; }
  fi
  if grep -q ^process.roles= "$file" && [[ ! ${KAFKA_SKIP_KRAFT_STORAGE_INIT-} =~ ^(1|yes|true)$ ]]; then
    format
  fi
}
