# docker compose up
# COMPOSE_PROFILES=postgres docker compose up
# CHAT_HOST=vllm docker compose --profile gpu up --scale chat=0
#
# docs/compose.md lists the variables.

x-confined: &confined
  user: "65532:65532"
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-build: &build
  context: .
  args: [BASE_IMAGE, BINARIES, ENVOY_IMAGE, RUST_IMAGE]

services:
  envoy:
    <<: *confined
    build: {<<: *build, target: gateway}
    entrypoint: [bash, /compose/envoy.sh]
    environment:
      CHAT_HOST: ${CHAT_HOST:-chat}
      CHAT_PORT: ${CHAT_PORT:-8000}
      GATEWAY_PORT: ${GATEWAY_PORT:-10000}
    ports: ["127.0.0.1:${GATEWAY_PORT:-10000}:10000"]
    volumes:
      - ./deploy/compose:/compose:ro
      - ./envoy/envoy.yaml:/llmgw/envoy.yaml:ro
    healthcheck: &healthcheck
      test: [CMD, bash, /compose/probe.sh, "9901", /ready]
      interval: 2s
      # Long enough for a first start to download its model.
      start_period: 30m
    depends_on:
      chat: {condition: service_healthy}
      ingest: {condition: service_completed_successfully}
      kb2: {condition: service_healthy, required: false}

  kb: &kb
    <<: *confined
    build: {<<: *build, target: kb}
    entrypoint: [bash, /compose/kb.sh]
    command: >-
      serve --listen 0.0.0.0:8080 --config /etc/llmgw/kb.yaml
      --gateway-url http://127.0.0.1:${GATEWAY_PORT:-10000}
    environment: &profiles
      PROFILES: ${COMPOSE_PROFILES:-}
    volumes:
      - ./deploy/compose:/compose:ro
      - ./demo/kb.yaml:/etc/llmgw/kb.yaml:ro
      - data:/data
      - models:/models
      # For the password. The tables are another user's.
      - postgres:/postgres:ro
    healthcheck:
      <<: *healthcheck
      test: [CMD, bash, /compose/probe.sh, "8080", /readyz]
    depends_on:
      postgres: {condition: service_healthy, required: false}

  # The second replica. The name `kb` resolves to both.
  kb2:
    <<: *kb
    profiles: [postgres]
    networks:
      default: {aliases: [kb]}
    depends_on:
      postgres: {condition: service_healthy}
      # It makes the admin key and downloads the model, which the two share.
      kb: {condition: service_healthy}

  postgres:
    <<: *confined
    profiles: [postgres]
    # A volume that still holds pgvector's columns needs one start with them readable, to be migrated:
    # POSTGRES_IMAGE=pgvector/pgvector:0.8.4-pg18-bookworm
    image: ${POSTGRES_IMAGE:-postgres:18-bookworm}
    # initdb needs a user that the image knows.
    user: "999:999"
    entrypoint: [bash, /compose/postgres.sh]
    environment: *profiles
    shm_size: 256mb
    # SIGTERM would wait for every client to leave.
    stop_signal: SIGINT
    volumes:
      - ./deploy/compose:/compose:ro
      - postgres:/var/lib/postgresql
    healthcheck:
      <<: *healthcheck
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, llmgw, --dbname, postgres]

  # Runs once at each `up`. `docker compose run --rm ingest ARGS` is any other llmgw-kb command.
  ingest:
    <<: *confined
    build: {<<: *build, target: kb}
    entrypoint: [bash, /compose/kb.sh]
    environment: *profiles
    volumes:
      - ./deploy/compose:/compose:ro
      - ${DOCS:-./demo/handbook}:/docs:ro
      - data:/data
    depends_on:
      kb: {condition: service_healthy}

  chat:
    <<: *confined
    image: ${LLAMA_IMAGE:-ghcr.io/ggml-org/llama.cpp:server-b9282}
    command: >-
      ${LLAMA_MODEL:---hf-repo HuggingFaceTB/SmolLM2-360M-Instruct-GGUF:Q8_0}
      --alias chat --host 0.0.0.0 --port 8000 --ctx-size 4096 --parallel 1 --temp 0
    environment:
      HOME: /tmp
      LLAMA_CACHE: /models/llama.cpp
    volumes:
      - ./deploy/compose:/compose:ro
      - models:/models
    healthcheck:
      <<: *healthcheck
      test: [CMD, bash, /compose/probe.sh, "8000", /health]
    # The volume gets its owner from kb's image.
    depends_on: [kb]

  vllm:
    <<: *confined
    profiles: [gpu]
    image: ${VLLM_IMAGE:-vllm/vllm-openai:v0.32.0}
    command: >-
      ${VLLM_MODEL:-Qwen/Qwen2.5-1.5B-Instruct} --served-model-name chat --port 8000
      --max-model-len 8192 --enable-prompt-tokens-details
    # It compiles kernels as it starts.
    read_only: false
    tmpfs: []
    shm_size: 4gb
    environment:
      HOME: /models/vllm
      # PyTorch asks for the user's name, and 65532 has none.
      USER: vllm
      HF_TOKEN:
    volumes: ["models:/models"]
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
    depends_on: [kb]

volumes:
  data:
  models:
  postgres:
