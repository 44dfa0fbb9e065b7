# Build this in a clone, or in an unpacked release archive for Linux.
#   docker build -t whet .                   whet alone: load, attach, analyze, top, trace, report
#   docker build -t whet --target with-go .  with Go and git too: bench, run, fix, compare
ARG GO=golang:1.27

FROM ${GO} AS files
WORKDIR /src
COPY . .
RUN set -eu; \
    bin=/out/usr/local/bin; doc=/out/usr/share/doc/whet; \
    mkdir -p $bin $doc /empty; \
    mkdir -m 1777 /empty/tmp; \
    if [ -f go.mod ]; then \
        CGO_ENABLED=0 go build -trimpath -ldflags='-s -w' -o $bin/whet ./cmd/whet; \
        go run ./release/notices ./cmd/whet >$doc/THIRD_PARTY_LICENSES.txt; \
    else \
        cp whet $bin; \
        cp THIRD_PARTY_LICENSES.txt $doc; \
    fi; \
    $bin/whet version

FROM ${GO} AS with-go
COPY --from=files /out/ /
WORKDIR /src
ENTRYPOINT ["whet"]

FROM scratch
COPY --from=files /out/ /
COPY --from=files /empty/ /
COPY --from=files /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
ENV PATH=/usr/local/bin HOME=/tmp
USER 65532:65532
WORKDIR /tmp
ENTRYPOINT ["whet"]
