# shellcheck shell=bash
# What the stand-ins share. All but fail and need is Apache's and Confluent's alone.

fail() {
  echo "$*" >&2
  exit 1
}

need() {
  local name
  for name; do
    [[ -n ${!name-} ]] || fail "$name is required."
  done
}

# from_secret VARIABLE NAMED_BY path|content: overrides VARIABLE from a file of /etc/kafka/secrets.
from_secret() {
  need "$2"
  local value=/etc/kafka/secrets/${!2}
  [[ -e $value ]] || fail "$value does not exist."
  [[ $3 == path ]] || value=$(<"$value")
  export "$1=$value"
}

derive_variables() {
  local advertised=${KAFKA_ADVERTISED_LISTENERS-}
  if [[ ${KAFKA_PROCESS_ROLES-} == controller ]]; then
    [[ -z $advertised ]] || fail "A controller may not have KAFKA_ADVERTISED_LISTENERS."
    unset KAFKA_ADVERTISED_LISTENERS
  fi
  if [[ -z ${KAFKA_LISTENERS-} && -n $advertised ]]; then
    KAFKA_LISTENERS=$(sed -E 's#//[^:]*#//0.0.0.0#g' <<<"$advertised")
    export KAFKA_LISTENERS
  fi
  if [[ $advertised == *SSL://* ]]; then
    from_secret KAFKA_SSL_KEYSTORE_LOCATION KAFKA_SSL_KEYSTORE_FILENAME path
    from_secret KAFKA_SSL_KEYSTORE_PASSWORD KAFKA_SSL_KEYSTORE_CREDENTIALS content
    from_secret KAFKA_SSL_KEY_PASSWORD KAFKA_SSL_KEY_CREDENTIALS content
    if [[ ${KAFKA_SSL_CLIENT_AUTH-} =~ required|requested ]]; then
      from_secret KAFKA_SSL_TRUSTSTORE_LOCATION KAFKA_SSL_TRUSTSTORE_FILENAME path
      from_secret KAFKA_SSL_TRUSTSTORE_PASSWORD KAFKA_SSL_TRUSTSTORE_CREDENTIALS content
    fi
  fi
  [[ $advertised != *SASL_*://* ]] || need KAFKA_OPTS
}

# try_format COMMAND...: a format may fail only because it was done before.
try_format() {
  local said
  said=$("$@" 2>&1) || [[ $said == *"already formatted"* ]] || fail "$said"
}
