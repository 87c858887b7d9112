# A stand-in for bitnami/kafka. The context is this directory's parent, with the release's jars added in libs/.
ARG BASE=local/base
FROM $BASE
ARG RELEASE
COPY libs/ /opt/bitnami/kafka/libs/
COPY common/ /usr/lib/stand-in/
COPY bitnami/libkafka.sh /opt/bitnami/scripts/
COPY bitnami/entrypoint.sh bitnami/run.sh /opt/bitnami/scripts/kafka/
RUN set -e; echo "${RELEASE:?}" > /usr/lib/stand-in/release; ln -s /opt/bitnami/kafka/libs /usr/lib/stand-in/libs; \
    mkdir -p /opt/bitnami/kafka/bin /opt/bitnami/kafka/config /bitnami/kafka/data /bitnami/kafka/config; \
    for name in run-class server-start storage; do ln -s /usr/lib/stand-in/run-class "/opt/bitnami/kafka/bin/kafka-$name.sh"; done; \
    ln -s /opt/bitnami/scripts/kafka/entrypoint.sh /opt/bitnami/scripts/kafka/run.sh /; \
    chmod -R a+rX /usr/lib/stand-in /opt/bitnami/scripts; chmod a+x /usr/lib/stand-in/run-class /opt/bitnami/scripts/kafka/*; \
    chmod -R g+rwX /opt/bitnami/kafka/config /bitnami/kafka
ENV PATH=/opt/bitnami/kafka/bin:$PATH
USER 1001
ENTRYPOINT ["/opt/bitnami/scripts/kafka/entrypoint.sh"]
CMD ["/opt/bitnami/scripts/kafka/run.sh"]
