services:
  gateway:
    build: .
    env_file: .env
    environment:
      # These win over any lines in .env that are meant for a gateway outside a container.
      HGATEWAY_DATA_DIR: /data
      PORT: "3000"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - data:/data
      # A folder, since a mounted file would miss the edits of an editor that replaces it.
      - ./config:/etc/hgateway:ro
    # The private Redis takes its own limit from this.
    mem_limit: 2g
    init: true
    restart: unless-stopped
    stop_grace_period: 30s
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    ulimits:
      nofile: 20000
    healthcheck:
      test: ["CMD", "python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 3000); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
      interval: 15s
      timeout: 5s
      start_period: 60s

volumes:
  data:
