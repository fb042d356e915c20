# The targets: `kb` (the service), `kb-converters` (the same with Tesseract and LibreOffice), `sync` (the same with
# git and ssh, for `ingest`), `gateway` (Envoy with the filter) and `filter` (for a mesh to load).
ARG RUST_IMAGE=rust:1.95.0-bookworm
ARG BASE_IMAGE=debian:12.11-slim
ARG ENVOY_IMAGE=envoyproxy/envoy:v1.40.2
# `prebuilt` takes dist/ from a `make build` on Linux, with glibc 2.36 or older, instead of compiling.
ARG BINARIES=compiled

FROM ${RUST_IMAGE} AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock Makefile ./
COPY scripts scripts
COPY src src
COPY examples examples
COPY crates crates
RUN --mount=type=cache,target=/cache,sharing=locked \
    --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    make build LLMGW_CACHE=/cache

FROM scratch AS compiled
COPY --from=build /src/dist/ /

FROM scratch AS prebuilt
COPY dist/ /

FROM ${BINARIES} AS binaries

FROM scratch AS filter
COPY --from=binaries /llmgw-rag.wasm /plugin.wasm

FROM ${ENVOY_IMAGE} AS gateway
WORKDIR /llmgw
COPY --from=binaries /llmgw-rag.wasm dist/
USER 65532:65532

FROM ${BASE_IMAGE} AS kb
RUN [ -e /etc/ssl/certs/ca-certificates.crt ] || \
    (apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -r /var/lib/apt/lists)
# A new volume takes its owner from the folder that it is mounted over.
RUN mkdir /cache /data /models && chown 65532:65532 /cache /data /models
COPY --from=binaries /llmgw-kb /usr/local/bin/
USER 65532:65532
# The user has no home. On Postgres, the indexes go to the cache unless --index-dir is given.
ENV HF_HOME=/models XDG_CACHE_HOME=/cache
EXPOSE 8080
ENTRYPOINT ["llmgw-kb"]
CMD ["serve", "--data", "/data/kb", "--listen", "0.0.0.0:8080"]

FROM kb AS sync
USER root
# ssh refuses to run for a user without a name.
RUN apt-get update && apt-get install -y --no-install-recommends git openssh-client && rm -r /var/lib/apt/lists && \
    useradd --uid 65532 --no-create-home --home-dir /cache llmgw
USER 65532:65532
CMD ["ingest", "--help"]

FROM kb AS kb-converters
# Debian's names for the languages of scans, such as "eng deu".
ARG OCR_LANGUAGES=eng
USER root
RUN apt-get update && \
    apt-get install -y --no-install-recommends tesseract-ocr $(printf 'tesseract-ocr-%s ' $OCR_LANGUAGES) \
        libreoffice-writer-nogui libreoffice-calc-nogui libreoffice-impress-nogui && \
    rm -r /var/lib/apt/lists
USER 65532:65532

# Without --target, the last stage is built.
FROM kb
