# From the top of the checkout:
#   docker build -f deployments/Dockerfile -t gwdask .
#   apptainer build gwdask.sif docker-daemon:gwdask:latest
FROM python:3.14-slim AS wheel
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY configs configs
COPY gwdask gwdask
RUN pip wheel --no-deps --wheel-dir /wheels .

FROM python:3.14-slim
COPY constraints.txt /opt/gwdask/
COPY --from=wheel /wheels /opt/gwdask/
RUN pip install --no-cache-dir --constraint /opt/gwdask/constraints.txt /opt/gwdask/*.whl \
    && useradd --uid 1000 --create-home gwdask
USER 1000
WORKDIR /home/gwdask
CMD ["gwdask", "--help"]
