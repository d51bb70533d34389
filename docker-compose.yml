# For development: the passwords are public, so every port is published on loopback only.
#
#   docker compose up --wait postgres rabbitmq
#   DATABASE_URL=postgres://flexiq:flexiq@127.0.0.1:5432/flexiq AMQP_URL=amqp://flexiq:flexiq@127.0.0.1:5672 npm start
#
#   docker compose up --build --wait --scale worker=4
#   curl --json '{"below": 1000000}' http://127.0.0.1:3000/runs
name: flexiq

x-servers: &servers
  DATABASE_URL: postgres://flexiq:flexiq@postgres:5432/flexiq
  AMQP_URL: amqp://flexiq:flexiq@rabbitmq:5672

x-service: &service
  build:
    context: .
    dockerfile: examples/service/Dockerfile
  depends_on:
    postgres: { condition: service_healthy }
    rabbitmq: { condition: service_healthy }
  healthcheck:
    test: [CMD, node, --eval, "fetch('http://127.0.0.1:3000/health/ready').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 10s
    timeout: 5s
    start_period: 30s
  # Longer than worker.shutdownGraceMs. Compose's own default would kill jobs after ten seconds.
  stop_grace_period: 40s
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']

services:
  postgres:
    image: postgres:18
    environment:
      POSTGRES_USER: flexiq
      POSTGRES_PASSWORD: flexiq
    ports: ['127.0.0.1:5432:5432']
    volumes: ['postgres:/var/lib/postgresql']
    healthcheck:
      # Over TCP, because the server that sets up a new volume answers on the Unix socket before it restarts.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=flexiq]
      interval: 5s
      start_period: 30s

  rabbitmq:
    image: rabbitmq:4.2
    # RabbitMQ keeps its data under its host name.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: flexiq
      RABBITMQ_DEFAULT_PASS: flexiq
    ports: ['127.0.0.1:5672:5672']
    volumes: ['rabbitmq:/var/lib/rabbitmq']
    healthcheck:
      # Not rabbitmq-diagnostics: run as root on a new volume, it can write an Erlang cookie that the server cannot read.
      test: [CMD, bash, -c, ': < /dev/tcp/127.0.0.1/5672']
      interval: 5s
      start_period: 60s

  tracker:
    <<: *service
    environment:
      <<: *servers
      ROLE: tracker
    ports: ['127.0.0.1:3000:3000']

  worker:
    <<: *service
    environment:
      <<: *servers
      ROLE: worker
    deploy:
      replicas: 2

volumes:
  postgres:
  rabbitmq:
