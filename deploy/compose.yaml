# Two schedulers, a server and two workers. docs/deployment.md says what to set first.
name: headwater

x-part: &part
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  restart: unless-stopped

x-store: &store
  HEADWATER_DB: postgresql://headwater:${POSTGRES_PASSWORD:?}@postgres/headwater
  HEADWATER_SECRET_KEY: ${HEADWATER_SECRET_KEY:?}
  HEADWATER_BROKER_URL: redis://redis
  HEADWATER_BASE_URL: ${HEADWATER_BASE_URL:-http://127.0.0.1:8080}

x-project: &project
  - ${PROJECT:?the folder that holds dags/}:/srv/headwater:ro

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: headwater
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]

  redis:
    image: redis:7
    restart: unless-stopped

  scheduler:
    <<: *part
    command: [scheduler, /srv/headwater/dags]
    environment: *store
    volumes: *project
    stop_grace_period: 5m
    deploy: {replicas: 2}

  server:
    <<: *part
    command: [server, --host, 0.0.0.0]
    environment:
      <<: *store
      HEADWATER_ADMIN_PASSWORD: ${HEADWATER_ADMIN_PASSWORD:?}
      HEADWATER_ALLOWED_HOSTS: server
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8080/health/server")
      interval: 10s

  worker:
    <<: *part
    command: [worker, /srv/headwater/dags]
    environment:
      HEADWATER_BROKER_URL: redis://redis
      HEADWATER_SERVER_URL: http://server:8080
    volumes: *project
    stop_grace_period: 1h
    deploy: {replicas: 2}

volumes:
  postgres:
