# Debian 13 has nats.c 3.10, the newest in a stable release.
ARG RELEASE=trixie

FROM gcc:16-${RELEASE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
      python3-pip ninja-build pkgconf dpkg-dev file \
      libboost-dev libcli11-dev libcurl4-openssl-dev libfmt-dev libnats-dev \
      libpcre2-dev libprotobuf-dev libre2-dev libsimdjson-dev libsqlite3-dev libssl-dev \
      liblz4-dev libzstd-dev prometheus-cpp-dev protobuf-compiler \
 && pip install --break-system-packages 'cmake>=4.4'
WORKDIR /src
COPY . .
RUN cmake -B build -G Ninja \
 && cmake --build build --parallel "$(nproc)" \
 && cpack --config build/CPackConfig.cmake

FROM debian:${RELEASE}-slim
RUN --mount=from=build,source=/src/build/packages,target=/packages \
    apt-get update && apt-get install -y --no-install-recommends /packages/busway_*.deb \
 && rm -r /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --home-dir /data --shell /usr/sbin/nologin busway \
 && install -d -o busway -g busway -m 700 /data
USER 10001:10001
ENV BUSWAY_LISTEN=:8080
EXPOSE 8080
ENTRYPOINT ["busway"]
CMD ["serve", "--single-node", "--data", "/data"]
