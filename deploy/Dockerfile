# From the repository's root: docker build -f deploy/Dockerfile -t headwater .
FROM python:3.11-slim AS build
COPY pyproject.toml README.md /source/
COPY src /source/src
RUN python -m venv /opt/headwater \
    && /opt/headwater/bin/pip install --no-cache-dir "/source[postgres,celery,alerts]"

FROM python:3.11-slim
COPY --from=build /opt/headwater /opt/headwater
RUN useradd --system --create-home --home-dir /var/lib/headwater headwater
USER headwater
WORKDIR /var/lib/headwater
ENV PATH=/opt/headwater/bin:$PATH HEADWATER_HOME=/var/lib/headwater
EXPOSE 8080
ENTRYPOINT ["headwater"]
CMD ["up", "/srv/headwater/dags", "--host", "0.0.0.0"]
