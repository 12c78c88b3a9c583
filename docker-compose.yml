# docker compose up          Redis and one server, on http://localhost:8000
# docker compose up proxy    Redis and three replicas behind a proxy, on http://localhost:8080
# docker compose up passonce-kafka    Kafka, on localhost:9092, and a server that reads it, on http://localhost:8001
# With PASSONCE_TOKEN set, the servers require it. With none, they answer only to addresses, to localhost, to the
# names of these services, and to those in PASSONCE_ALLOW_HOST.

x-server: &server
  build: { context: ., dockerfile: docker/Dockerfile }
  depends_on:
    redis: { condition: service_healthy }
  restart: unless-stopped
  stop_grace_period: 1m

x-access: &access
  PASSONCE_TOKEN: ${PASSONCE_TOKEN:-}
  PASSONCE_NO_AUTH: "true" # a token overrides this
  PASSONCE_ALLOW_HOST: passonce passonce-kafka replica proxy ${PASSONCE_ALLOW_HOST:-}
  PASSONCE_TRIM: "true"

services:
  redis:
    image: redis:7
    command: redis-server --appendonly yes --appendfsync always --maxmemory 1gb --maxmemory-policy noeviction
    volumes: ["redis:/data"]
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep PONG"]
      interval: 5s
    restart: unless-stopped

  passonce:
    <<: *server
    environment:
      <<: *access
      PASSONCE_REDIS: redis://redis:6379/0
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["models:/data"]

  replica:
    <<: *server
    profiles: [replicas]
    deploy: { replicas: 3 } # each has a volume of its own, which is only a copy of what Redis holds
    environment:
      <<: *access
      PASSONCE_REDIS: redis://redis:6379/1
      PASSONCE_SHARED: "true"

  proxy:
    image: haproxy:2.8
    profiles: [replicas]
    depends_on:
      replica: { condition: service_healthy }
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./docker/haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    restart: unless-stopped

  kafka:
    image: apache/kafka:3.9.0
    profiles: [kafka]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    restart: unless-stopped

  passonce-kafka:
    <<: *server
    profiles: [kafka]
    depends_on: [kafka]
    environment:
      <<: *access
      PASSONCE_TRIM: "false" # it is for Redis
      PASSONCE_KAFKA: kafka:19092
    ports: ["127.0.0.1:8001:8000"]
    volumes: ["kafka-models:/data"]

volumes:
  kafka:
  kafka-models:
  models:
  redis:
