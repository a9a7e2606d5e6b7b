# The service for a team. See docs/running.md.
name: caseboard

x-image: &image
  build:
    context: .
    args:
      EXTRAS: ${CASEBOARD_EXTRAS:-}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-part: &part
  <<: *image
  env_file:
    - path: caseboard.env
      required: false
  environment:
    # What caseboard.env sets takes the place of the generated secrets in this folder.
    CASEBOARD_SECRETS_FOLDER: /secrets/service
    # A command run in a container uses the service, and starts no stack of its own.
    CASEBOARD_URL: http://api:7860
    CASEBOARD_PORT: "7860"
  volumes:
    - service-secrets:/secrets/service:ro

x-long-running-part: &long-running-part
  <<: *part
  restart: unless-stopped
  stop_grace_period: 60s # Longer than CASEBOARD_DRAIN_SECONDS.
  depends_on:
    migrate: { condition: service_completed_successfully }
    redis: { condition: service_healthy }

services:
  secrets:
    <<: *image
    command: [python, -m, caseboard.local.compose_secrets, /secrets, "postgres:5432", "redis:6379"]
    healthcheck: { disable: true }
    volumes:
      - service-secrets:/secrets/service
      - postgres-secrets:/secrets/postgres
      - redis-secrets:/secrets/redis

  postgres:
    image: postgres:17
    command: [postgres, -c, max_connections=400, -c, shared_buffers=256MB, -c, work_mem=16MB]
    restart: unless-stopped
    shm_size: 256mb
    environment:
      POSTGRES_USER: caseboard
      POSTGRES_DB: caseboard
      POSTGRES_PASSWORD_FILE: /secrets/postgres/password
    volumes:
      - postgres:/var/lib/postgresql/data
      - postgres-secrets:/secrets/postgres:ro
    healthcheck:
      # Over TCP: the image's first start runs a temporary server on the socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, caseboard]
      interval: 2s
      retries: 60
    depends_on:
      secrets: { condition: service_completed_successfully }

  redis:
    image: redis:7-alpine
    command: [redis-server, /secrets/redis/redis.conf, --port, "6379", --save, ""]
    user: "10001:10001" # The owner of the secrets.
    restart: unless-stopped
    volumes:
      - redis-secrets:/secrets/redis:ro
    healthcheck:
      test: [CMD-SHELL, "REDISCLI_AUTH=$$(cat /secrets/redis/password) redis-cli -p 6379 ping | grep -q PONG"]
      interval: 2s
      retries: 30
    depends_on:
      secrets: { condition: service_completed_successfully }

  migrate:
    <<: *part
    command: [caseboard, migrate]
    healthcheck: { disable: true }
    depends_on:
      postgres: { condition: service_healthy }

  # Its health check is the image's: GET /ready.
  api:
    <<: *long-running-part
    command: [caseboard, serve]
    ports:
      - "${CASEBOARD_PUBLISH:-127.0.0.1:7860}:7860"

  # A process for each core. It serves nothing to check: one that hangs ends itself, and is restarted.
  worker:
    <<: *long-running-part
    command: [caseboard, worker, --workers, auto]
    healthcheck: { disable: true }

  ollama:
    image: ollama/ollama
    profiles: [local-model]
    restart: unless-stopped
    environment:
      # Its default on most machines is 4,096 tokens, and it shortens a prompt that does not fit.
      OLLAMA_CONTEXT_LENGTH: ${OLLAMA_CONTEXT_LENGTH:-32768}
    volumes:
      - ollama:/root/.ollama
    healthcheck:
      test: [CMD, ollama, list]
      interval: 10s

volumes:
  postgres:
  ollama:
  service-secrets:
  postgres-secrets:
  redis-secrets:
