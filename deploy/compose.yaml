# deploy/make-secrets.sh && docker compose -f deploy/compose.yaml up --build
name: batchloop

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  batchloop:
    <<: *confined
    image: batchloop:0.1.0
    build: {context: .., dockerfile: docker/Dockerfile, target: server}
    read_only: true
    tmpfs: [/tmp]
    ports: ["127.0.0.1:50051:50051"]
    volumes: ["state:/var/lib/batchloop"]
    secrets:
      - {source: token, target: /run/secrets/batchloop/token}
      - {source: certificate, target: /run/secrets/batchloop/cert.pem}
      - {source: key, target: /run/secrets/batchloop/key.pem}

  scheduler:
    <<: *confined
    image: batchloop-lab:0.1.0
    build: {context: .., dockerfile: docker/Dockerfile, target: lab}
    command: [python, /scheduler.py, "batchloop:50051", /run/secrets/batchloop]
    volumes: ["./scheduler.py:/scheduler.py:ro"]
    secrets:
      - {source: token, target: /run/secrets/batchloop/token}
      - {source: certificate, target: /run/secrets/batchloop/cert.pem}
    depends_on:
      batchloop: {condition: service_healthy}

  prometheus:
    <<: *confined
    image: prom/prometheus:v2.53.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "metrics:/prometheus"]

  grafana:
    <<: *confined
    image: grafana/grafana:11.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD__FILE: /run/secrets/grafana-password
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/batchloop.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes: ["./grafana:/etc/grafana/provisioning:ro"]
    secrets: [grafana-password]
    depends_on: [prometheus]

secrets:
  token: {file: secrets/token}
  certificate: {file: secrets/cert.pem}
  key: {file: secrets/key.pem}
  grafana-password: {file: secrets/grafana-password}

volumes:
  state:
  metrics:
