# From the repository's root: docker build --file deploy/Dockerfile --tag quiesce:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin quiesce

FROM debian:bookworm-slim
COPY --from=build /source/target/release/quiesce /usr/local/bin/quiesce
USER 65532:65532
ENTRYPOINT ["quiesce"]
CMD ["run", "--listen=0.0.0.0:8080"]
