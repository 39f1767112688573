# From the root of the repository: docker build -f docker/Dockerfile -t batchloop .
# With --target bridges it has Slurm and OAR too, and with --target lab the Python package.
ARG BASE=debian:13-slim

FROM ${BASE} AS build
WORKDIR /source
COPY . .
# The command comes from its Debian package, so the wheel here has the Python package alone.
RUN ./dev package deb && \
    bash -ec '. tools/install.sh && install_packages python3-venv' && \
    python3 -m venv /opt/pip && \
    /opt/pip/bin/pip wheel --no-cache-dir --no-deps --wheel-dir build/packages ./clients/python

# If a stage's last step is cached, buildah 1.28 mounts the stage without it. This one has no steps.
FROM build AS built

FROM ${BASE} AS runtime
RUN --mount=type=bind,from=built,source=/source/build/packages,target=/packages \
    apt-get update && \
    apt-get install -y --no-install-recommends curl /packages/batchloop_*.deb && \
    apt-get clean && rm -rf /var/lib/apt/lists/* && \
    useradd --uid 10001 --create-home --home-dir /var/lib/batchloop batchloop
WORKDIR /var/lib/batchloop

FROM runtime AS lab
RUN --mount=type=bind,from=built,source=/source/build/packages,target=/packages \
    apt-get update && \
    apt-get install -y --no-install-recommends python3-venv && \
    apt-get clean && rm -rf /var/lib/apt/lists/* && \
    python3 -m venv /opt/lab && \
    /opt/lab/bin/pip install --no-cache-dir /packages/batchloop-*.whl
ENV PATH=/opt/lab/bin:$PATH
USER 10001:10001
CMD ["batchloop-lab", "--help"]

FROM runtime AS bridges
# Unpacked, because installing them would put the same SSH and MUNGE keys into every container.
RUN --mount=type=bind,from=built,source=/source/tools,target=/tmp/tools \
    bash -ec 'cd /tmp; . tools/install.sh; install_slurm; install_oar' && \
    cp -a /tmp/.tools/debian/usr/. /usr && \
    batchloop slurm-setup --all-users && \
    apt-get clean && rm -rf /tmp/.tools /var/lib/apt/lists/*
USER 10001:10001
ENTRYPOINT ["batchloop"]
CMD ["run", "--help"]

FROM runtime AS server
USER 10001:10001
VOLUME /var/lib/batchloop
EXPOSE 50051 9464
# The metrics need neither the token nor the certificate, and come from the live table of simulations.
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["curl", "--fail", "--silent", "--noproxy", "*", "--output", "/dev/null", "http://127.0.0.1:9464/metrics"]
ENTRYPOINT ["batchloop"]
CMD ["serve", "--listen=0.0.0.0:50051", "--metrics=0.0.0.0:9464", "--state=/var/lib/batchloop/state", \
     "--tls-cert=/run/secrets/batchloop/cert.pem", "--tls-key=/run/secrets/batchloop/key.pem", \
     "--token-file=/run/secrets/batchloop/token"]
