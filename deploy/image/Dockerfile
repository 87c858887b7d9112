# A node's image: migrator on top of your own Kafka image, in the target release. The context holds a static migrator.
#
#   docker build --build-arg KAFKA_IMAGE=apache/kafka:4.2.2 --tag IMAGE --file deploy/image/Dockerfile bin
ARG KAFKA_IMAGE
FROM ${KAFKA_IMAGE}
COPY migrator /usr/local/bin/migrator
