# localhost/runtimes:test, where the cluster is kind.
FROM debian:bookworm-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends python3-pip
COPY . /src
RUN /src/root /out

FROM scratch
COPY --from=build /out /
