# The one image of docker-compose.yml: migrator, Kafka 3.9 and 4.2, and the sandbox program.
# It builds with or without BuildKit, and with no network once "make compose-cache" has run.
ARG GO_IMAGE=golang:1.26
ARG MAVEN_IMAGE=maven:3.9-eclipse-temurin-17
ARG JAVA_IMAGE=eclipse-temurin:17-jre

FROM ${GO_IMAGE} AS modules
ENV CGO_ENABLED=0 GOFLAGS="-trimpath -buildvcs=false" GOPATH=/go GOCACHE=/gocache
WORKDIR /src
RUN go build net/http
COPY deploy/compose/cache/go /cache
COPY go.mod go.sum ./
RUN GOPROXY="file:///cache,$(go env GOPROXY)" go mod download

FROM modules AS source
COPY . .
RUN rm -r deploy/compose/cache deploy/compose/bin deploy/compose/etc
RUN go list -deps -f '{{if not (and .Module .Module.Main)}}{{.ImportPath}}{{end}}' \
      ./cmd/migrator ./deploy/compose/sandbox > /imports && sort -o /imports /imports

# An edit of the source rarely changes that list, so the libraries stay compiled.
FROM modules AS build
COPY --from=source /imports /imports
RUN xargs go build < /imports
COPY --from=source /src /src
RUN go build -o /out/ ./cmd/migrator ./deploy/compose/sandbox ./testenv/internal/fetch

# fetch checks every jar against its locked sum, and calls Maven only for a release that the cache lacks.
FROM ${MAVEN_IMAGE} AS jars
ENV XDG_CACHE_HOME=/cache
COPY deploy/compose/cache/kafka /cache/kraftbridge/kafka
COPY --from=build /out/fetch /fetch
RUN /fetch /jars 3.9.2 4.2.2

FROM ${JAVA_IMAGE}
RUN useradd --uid 10001 --home-dir /data kafka && install -d -o kafka -g kafka /data
COPY --from=jars /jars/3.9.2 /opt/kafka/3.9
COPY --from=jars /jars/4.2.2 /opt/kafka/4.2
COPY --from=build /out/migrator /out/sandbox /opt/sandbox/bin/
COPY deploy/compose/bin /opt/sandbox/bin
COPY deploy/compose/etc /opt/sandbox/etc
# The checkout's modes depend on its owner's umask.
RUN chmod -R a+rX /opt/sandbox/etc && find /opt/sandbox/bin ! -perm 755 -exec chmod 755 {} +
ENV PATH=/opt/sandbox/bin:$PATH \
    ZK=zookeeper:2181 \
    BROKERS=broker-1:9092,broker-2:9092,broker-3:9092 \
    QUORUM=node-1:9093,node-2:9093,node-3:9093 \
    VOTERS=3001@node-1:9093,3002@node-2:9093,3003@node-3:9093
USER 10001
WORKDIR /data
ENTRYPOINT []
