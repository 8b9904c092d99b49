FROM python:3.11-slim AS build
WORKDIR /source
COPY requirements.txt .
RUN python -m venv /opt/myelinate && /opt/myelinate/bin/pip install --no-cache-dir -r requirements.txt
COPY . .
# `--build-arg PACKAGE=.[embeddings]` adds the local embedder.
ARG PACKAGE=.
RUN /opt/myelinate/bin/pip install --no-cache-dir "$PACKAGE"

FROM python:3.11-slim
RUN useradd --uid 10001 --no-create-home myelinate && install -d -o myelinate -m 700 /data
COPY --from=build /opt/myelinate /opt/myelinate
ENV PATH=/opt/myelinate/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    MYELINATE_DATA_DIR=/data \
    HF_HOME=/data/models \
    MYELINATE_WORKER_HEARTBEAT_FILE=/tmp/myelinate-heartbeat
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8080
HEALTHCHECK --interval=30s --timeout=15s --start-period=60s CMD ["myelinate", "healthcheck"]
ENTRYPOINT ["myelinate"]
CMD ["serve"]
