# Build with `make images`, which adds the manifest scorer and its dependencies to these files.
ARG BASE=python:3.13-slim
FROM ${BASE}
COPY . /app
WORKDIR /app
USER 65534:65534
ENTRYPOINT ["python", "/app/entrypoint.py"]
