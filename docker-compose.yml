# A cluster to practise on: ZooKeeper, three brokers, three bridge nodes and traffic. See docs/start/compose.md.
#
#   docker compose up --detach --wait
#   docker compose run --rm operator migrate   # the whole migration, then the audit's verdict
#   docker compose run --rm operator           # or a shell, to walk the phases by hand
#   docker compose down --volumes
name: kraftbridge

x-service: &service
  image: ${SANDBOX_IMAGE:-kraftbridge-sandbox}
  pull_policy: never # zookeeper builds it for all
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 30s

x-node: &node
  <<: *service
  depends_on:
    zookeeper: {condition: service_healthy}

# Compose stops dependents first, so the brokers still have a controller while they shut down.
x-broker: &broker
  <<: *service
  depends_on: [node-1, node-2, node-3]
  restart: on-failure:5 # after a kill, Kafka exits until its last ZooKeeper session has expired

x-health: &health
  interval: 3s
  start_period: 5m

services:
  zookeeper:
    <<: *service
    build:
      context: .
      dockerfile: deploy/compose/Dockerfile
      args: [GO_IMAGE, MAVEN_IMAGE, JAVA_IMAGE] # from the environment; the Dockerfile has the defaults
    command: [kafka-run-class, "3.9", org.apache.zookeeper.server.ZooKeeperServerMain, /opt/sandbox/etc/zookeeper.properties]
    volumes: ["zookeeper:/data"]
    healthcheck:
      <<: *health
      test: [CMD, bash, -c, "exec 3<>/dev/tcp/127.0.0.1/2181 && echo srvr >&3 && grep -q Mode: <&3"]

  node-1:
    <<: *node
    command: [start-node, "3001"]
    ports: ["127.0.0.1:${NODE_1_PORT:-18081}:8080"]
    volumes: ["node-1:/data"]
  node-2:
    <<: *node
    command: [start-node, "3002"]
    ports: ["127.0.0.1:${NODE_2_PORT:-18082}:8080"]
    volumes: ["node-2:/data"]
  node-3:
    <<: *node
    command: [start-node, "3003"]
    ports: ["127.0.0.1:${NODE_3_PORT:-18083}:8080"]
    volumes: ["node-3:/data"]

  broker-1:
    <<: *broker
    command: [start-broker, "1", "${BROKER_1_PORT:-19091}"]
    ports: ["127.0.0.1:${BROKER_1_PORT:-19091}:9094"]
    volumes: ["broker-1:/data"]
  broker-2:
    <<: *broker
    command: [start-broker, "2", "${BROKER_2_PORT:-19092}"]
    ports: ["127.0.0.1:${BROKER_2_PORT:-19092}:9094"]
    volumes: ["broker-2:/data"]
  broker-3:
    <<: *broker
    command: [start-broker, "3", "${BROKER_3_PORT:-19093}"]
    ports: ["127.0.0.1:${BROKER_3_PORT:-19093}:9094"]
    volumes: ["broker-3:/data"]

  traffic:
    <<: *service
    command: [sandbox, traffic]
    depends_on: [broker-1, broker-2, broker-3]
    healthcheck:
      <<: *health
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/7070"] # it listens once every client has succeeded

  # It depends on nothing, so that running it never starts a service that you stopped on purpose.
  operator:
    <<: *service
    profiles: [operator]
    command: [bash]
    volumes: ["operator:/data"]

volumes:
  zookeeper:
  node-1:
  node-2:
  node-3:
  broker-1:
  broker-2:
  broker-3:
  operator:
