# A stand-in for apache/kafka. The context is this directory's parent, with the release's jars added in libs/.
ARG BASE=local/base
FROM $BASE
ARG RELEASE
COPY libs/ /opt/kafka/libs/
COPY common/ /usr/lib/stand-in/
COPY apache/run /etc/kafka/docker/
RUN set -e; echo "${RELEASE:?}" > /usr/lib/stand-in/release; ln -s /opt/kafka/libs /usr/lib/stand-in/libs; \
    mkdir -p /opt/kafka/bin /opt/kafka/config /mnt/shared/config /etc/kafka/secrets /var/lib/kafka/data; \
    for name in run-class server-start storage; do ln -s /usr/lib/stand-in/run-class "/opt/kafka/bin/kafka-$name.sh"; done; \
    ln -s run /etc/kafka/docker/run-either-mode; \
    chmod -R a+rX /usr/lib/stand-in /etc/kafka; chmod a+x /usr/lib/stand-in/run-class /etc/kafka/docker/run; \
    chown 1000:0 /opt/kafka/config /mnt/shared/config /etc/kafka/secrets /var/lib/kafka /var/lib/kafka/data
USER 1000:1000
VOLUME ["/etc/kafka/secrets", "/var/lib/kafka/data", "/mnt/shared/config"]
ENTRYPOINT []
CMD ["/etc/kafka/docker/run"]
