# One image holds the operator and the agent, so that their versions can't differ.
# It builds for the platform that it runs on: `docker buildx build --platform linux/amd64,linux/arm64 .` makes both.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# Built apart, so that the operator's features don't swell the agent.
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    cargo rustc --locked -p managed-lifecycle --bin lifecycle-operator --release -- -C target-feature=+crt-static \
 && cargo rustc --locked -p lifecycle-agent --bin lifecycle-agent --profile agent -- -C target-feature=+crt-static \
 && install -D -t /out target/release/lifecycle-operator target/agent/lifecycle-agent \
 && rm -r target

FROM scratch
COPY --from=build /out/lifecycle-operator /out/lifecycle-agent /
USER 65532:65532
ENTRYPOINT ["/lifecycle-operator"]
