# Any image with Node 20.19 or later, npm, a shell, and either iproute2 or apt-get will do.
ARG BASE_IMAGE=docker.io/library/node:24-slim

FROM ${BASE_IMAGE} AS build
WORKDIR /build
COPY package.json package-lock.json .npmrc ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY tsconfig.json ./
COPY dev dev
COPY src src
RUN npm run build

# The same for every architecture, so a release builds this stage once.
FROM scratch AS dist
COPY --from=build /build/dist /

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title=nodevip org.opencontainers.image.licenses=Apache-2.0
# The agent reads the host's addresses with iproute2.
RUN ip -V 2>/dev/null || { apt-get update \
  && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends iproute2 \
  && rm -rf /var/lib/apt/lists/*; }
COPY --from=dist / /opt/nodevip
COPY LICENSE /opt/nodevip/
RUN ln -s /opt/nodevip/nodevip.js /usr/local/bin/nodevip
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
# Fails the build for an architecture on which the program does not start.
RUN nodevip serve --help > /dev/null
EXPOSE 8443 8080
# V8's background compilers would keep about 20 MiB. Unlike those in src/cli/v8-flags.ts, this flag cannot be set later.
ENTRYPOINT ["node", "--no-concurrent-recompilation", "/usr/local/bin/nodevip"]
CMD ["serve"]
