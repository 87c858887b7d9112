# A stand-in for confluentinc/cp-kafka. The context is this directory's parent, with the release's jars added in libs/.
ARG BASE=local/base
FROM $BASE
ARG RELEASE
COPY libs/ /usr/share/java/kafka/
COPY common/ /usr/lib/stand-in/
COPY confluent/run /etc/confluent/docker/
RUN set -e; echo "${RELEASE:?}" > /usr/lib/stand-in/release; ln -s /usr/share/java/kafka /usr/lib/stand-in/libs; \
    mkdir -p /etc/kafka/secrets /var/lib/kafka/data; \
    for name in run-class server-start storage; do ln -s /usr/lib/stand-in/run-class "/usr/bin/kafka-$name"; done; \
    chmod -R a+rX /usr/lib/stand-in /etc/confluent; chmod a+x /usr/lib/stand-in/run-class /etc/confluent/docker/run; \
    chown -R 1000:0 /etc/kafka /var/lib/kafka
ENV KAFKA_ADVERTISED_LISTENERS="" CLUSTER_ID=""
USER 1000:1000
VOLUME ["/var/lib/kafka/data", "/etc/kafka/secrets"]
ENTRYPOINT []
CMD ["/etc/confluent/docker/run"]
