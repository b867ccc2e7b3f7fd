# Build from the repository's root: docker build --file deploy/Dockerfile --tag cellprint .
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY core core
COPY stream stream
RUN python -m venv /opt/cellprint && /opt/cellprint/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.13-slim
RUN useradd --uid 10001 --user-group --home-dir /var/lib/cellprint cellprint \
    && install --directory --owner cellprint --group cellprint --mode 700 /var/lib/cellprint /var/cache/cellprint
COPY --from=build /opt/cellprint /opt/cellprint
# The installed code is read-only to this user, so compiled kernels are kept elsewhere.
ENV PATH=/opt/cellprint/bin:$PATH NUMBA_CACHE_DIR=/var/cache/cellprint PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /var/lib/cellprint
# A short demo compiles the pipeline's kernels, which a new container would otherwise spend its first moments on.
RUN cellprint demo --port 0 --subscribers 100 --days 0.5 --speed 1e9 --exit
ENTRYPOINT ["cellprint"]
CMD ["--help"]
