# The tests' images where the cluster is kind. The context is the repository.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo rustc --locked -p e2e --bin fixture -- -C target-feature=+crt-static

FROM scratch AS fixture
COPY --from=build /src/target/debug/fixture /
ENTRYPOINT ["/fixture"]

FROM debian:bookworm-slim AS nginx
RUN apt-get update && apt-get install -y --no-install-recommends nginx-light && chmod 1777 /var/lib/nginx
