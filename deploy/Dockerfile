# From the checkout: docker build -f deploy/Dockerfile -t edgematch .
FROM python:3.11-slim AS build
ARG EXTRAS=postgres,face,site
COPY . /source
RUN python -m venv /opt/edgematch \
    && /opt/edgematch/bin/pip install --no-cache-dir -c /source/constraints.txt "/source[${EXTRAS}]"

FROM python:3.11-slim
COPY --from=build /opt/edgematch /opt/edgematch
RUN useradd --system --uid 10001 edgematch && install -d -o edgematch -m 0700 /data /keys
USER 10001
ENV PATH=/opt/edgematch/bin:$PATH NUMBA_CACHE_DIR=/tmp/kernels
ENTRYPOINT ["edgematch"]
CMD ["central", "run", "/data"]
