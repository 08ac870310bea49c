FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY descheduler_operator descheduler_operator
RUN python -m venv /opt/operator
RUN /opt/operator/bin/pip install --no-cache-dir --constraint constraints.txt ".[tracing]"

FROM python:3.11-slim
COPY --from=build /opt/operator /opt/operator
# Where upstream's manifests look for it.
COPY --from=build /opt/operator/bin/descheduler /bin/descheduler
ENV PYTHONDONTWRITEBYTECODE=1
USER 65532:65532
EXPOSE 8080 10258
ENTRYPOINT ["/opt/operator/bin/descheduler-operator"]
CMD ["run"]
