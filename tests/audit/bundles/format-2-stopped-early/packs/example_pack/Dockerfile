ARG BASE=python:3.13-slim
FROM ${BASE}
COPY . /app
WORKDIR /app
USER 65534:65534
ENTRYPOINT ["python", "/app/entrypoint.py"]
