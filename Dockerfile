# One image holds the operator, the agent and the relay, so that their versions can't differ.
# `docker buildx build --platform linux/amd64,linux/arm64 .` makes both. It cross-compiles, since emulation is too slow.
FROM --platform=$BUILDPLATFORM rust:1.95-bookworm AS build
ARG TARGETARCH
RUN case $TARGETARCH in \
      amd64) echo x86_64 ;; \
      arm64) echo aarch64 ;; \
      *) echo "the image builds for amd64 and arm64, not $TARGETARCH" >&2; exit 1 ;; \
    esac >/cpu \
 && rustup target add "$(cat /cpu)-unknown-linux-gnu" \
 && if [ "$TARGETARCH" != "$(dpkg --print-architecture)" ]; then \
      apt-get update && apt-get install -y --no-install-recommends "crossbuild-essential-$TARGETARCH"; \
    fi
WORKDIR /src
COPY . .
# Built apart, so that the operator's features don't swell the agent.
RUN --mount=type=cache,target=/usr/local/cargo/registry,sharing=locked \
    target=$(cat /cpu)-unknown-linux-gnu && export TARGET_CC="$(cat /cpu)-linux-gnu-gcc" \
 && build() { cargo rustc --locked --target "$target" "$@" -- -C target-feature=+crt-static -C "linker=$TARGET_CC"; } \
 && build -p managed-lifecycle --bin lifecycle-operator --release \
 && build -p lifecycle-agent --bin lifecycle-agent --profile agent \
 && build -p lifecycle-relay --bin lifecycle-relay --profile agent \
 && install -D -t /out "target/$target/release/lifecycle-operator" "target/$target/agent/lifecycle-agent" \
      "target/$target/agent/lifecycle-relay" \
 && ln -s lifecycle-agent /out/lifecycle-probe \
 && rm -r target

FROM scratch
COPY --from=build /out/ /
USER 65532:65532
ENTRYPOINT ["/lifecycle-operator"]
