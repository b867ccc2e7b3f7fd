# A simulated city on Kafka, two workers, Prometheus and Grafana: docker compose up, then http://127.0.0.1:3000
# Addresses and paths are in the environment, so that `make stack` can run the same commands without Docker.
name: cellprint

x-cellprint: &cellprint
  build:
    context: .
    dockerfile: deploy/Dockerfile
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["data:/var/lib/cellprint"]

x-worker: &worker
  <<: *cellprint
  command: [worker]
  environment:
    CELLPRINT_BROKER: kafka:19092
    CELLPRINT_STATE: /var/lib/cellprint/state
    CELLPRINT_CELLS: /var/lib/cellprint/city/cells.csv
    CELLPRINT_HOST: 0.0.0.0
    CELLPRINT_PORT: "8066"
  depends_on:
    kafka: {condition: service_healthy}
    plan: {condition: service_completed_successfully}
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - from os import environ; from urllib.request import urlopen; urlopen(f"http://127.0.0.1:{environ['CELLPRINT_PORT']}/readyz")
    interval: 5s
    timeout: 5s
    start_period: 2m
  restart: unless-stopped

services:
  kafka:
    image: apache/kafka:4.2.0
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: CONTAINERS://:19092,HOST://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: CONTAINERS://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: CONTAINERS:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, bash, -c, ": < /dev/tcp/127.0.0.1/19092"]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  # Writes the city's cell plan, from which the workers take their hexagons.
  plan:
    <<: *cellprint
    command: [simulate, --subscribers, "${SUBSCRIBERS:-5000}", --seed, "1", --plan-only]
    environment:
      CELLPRINT_OUT: /var/lib/cellprint/city

  worker-1:
    <<: *worker
    ports: ["127.0.0.1:8066:8066"]

  worker-2:
    <<: *worker
    ports: ["127.0.0.1:8067:8066"]

  # The last week of June builds the first profiles, and July is long enough for a trace to reach 30 days.
  feed:
    <<: *cellprint
    command: [simulate, --subscribers, "${SUBSCRIBERS:-5000}", --seed, "1", --days, "${DAYS:-69}",
              --start, "2024-06-24", --speed, "${SPEED:-3600}", --resume, --keep-open]
    environment:
      CELLPRINT_BROKER: kafka:19092
    depends_on:
      worker-1: {condition: service_healthy}
      worker-2: {condition: service_healthy}

  prometheus:
    image: prom/prometheus:v3.14.0
    command: [--config.file=/etc/prometheus/prometheus.yml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      test: [CMD, promtool, query, instant, "http://127.0.0.1:9090", up]
      interval: 5s
      start_period: 30s
    restart: unless-stopped

  grafana:
    image: grafana/grafana:13.2.3
    environment:
      # Whoever reaches this machine's loopback may look, and there is no account to change anything with.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/identification.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    depends_on:
      prometheus: {condition: service_started}
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:3000/api/health"]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

volumes:
  data:
  kafka:
  prometheus:
