# Put the three secrets that are required below in `.env`, with any other MYELINATE_ setting.
name: myelinate

x-myelinate: &myelinate
  build: .
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  stop_grace_period: 20s
  env_file:
    - { path: .env, required: false }
  environment:
    MYELINATE_DATABASE_URL: postgresql://myelinate:${POSTGRES_PASSWORD:?set it in .env, from openssl rand -hex 32}@postgres/myelinate
    MYELINATE_REDIS_URL: redis://redis:6379/0
    MYELINATE_SECRET_KEY: ${MYELINATE_SECRET_KEY:?set it in .env, from openssl rand -hex 32}
    MYELINATE_BOOTSTRAP_ADMIN_KEY: ${MYELINATE_BOOTSTRAP_ADMIN_KEY:?set it in .env, from openssl rand -hex 32}
    MYELINATE_WORKER_ENABLED: "false"
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }

services:
  server:
    <<: *myelinate
    command: [serve, --workers, "2"]
    ports: ["127.0.0.1:8080:8080"]

  worker:
    <<: *myelinate
    command: [worker]

  beat:
    <<: *myelinate
    command: [beat]

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: myelinate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env, from openssl rand -hex 32}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP: while it initialises, the image runs a server on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, myelinate]
      interval: 5s
      start_period: 30s

  redis:
    image: redis:8
    restart: unless-stopped
    # It holds wake-ups and rate counters, and neither is worth keeping.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  postgres:
