# Two controller replicas on one PostgreSQL. See docs/operations.md.
name: edgematch

x-edgematch: &edgematch
  build: {context: .., dockerfile: deploy/Dockerfile}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  tmpfs: [/tmp]
  entrypoint: [sh, -ec]

x-replica: &replica
  <<: *edgematch
  restart: unless-stopped
  ulimits: {nofile: 65536, core: 0}
  volumes: ["keys:/keys:ro"]
  # A replica keeps nothing: it runs on a copy of the keys and settings.
  command: ["cp -r /keys /tmp/central && exec edgematch central run /tmp/central"]
  depends_on:
    init: {condition: service_completed_successfully}

services:
  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: edgematch
      POSTGRES_PASSWORD: ${DATABASE_PASSWORD:?set DATABASE_PASSWORD, to letters and digits}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, edgematch]
      interval: 2s
      retries: 30

  init:
    <<: *edgematch
    volumes: ["keys:/keys"]
    environment:
      DATABASE: postgresql://edgematch:${DATABASE_PASSWORD}@database/edgematch
      HOST: ${ADVERTISE:-127.0.0.1}
    command:
      - >-
        test -e /keys/central.toml || edgematch central init /keys --listen 0.0.0.0:7443
        --advertise "$$HOST:7443" --advertise "$$HOST:7444" --database "$$DATABASE"
    depends_on:
      database: {condition: service_healthy}

  replica-1:
    <<: *replica
    ports: ["${LISTEN:-127.0.0.1}:7443:7443"]

  replica-2:
    <<: *replica
    ports: ["${LISTEN:-127.0.0.1}:7444:7443"]

volumes:
  database:
  keys:
