# The tests run on these releases of Python and Debian, whose Redis is 7.0.
FROM python:3.11-slim-bookworm

RUN apt-get update \
    && apt-get install --yes --no-install-recommends redis-server \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --system --uid 10001 --user-group hgateway \
    && install --directory --owner hgateway --group hgateway --mode 700 /data

COPY . /src
RUN python -m venv /opt/hgateway \
    && /opt/hgateway/bin/pip install --no-cache-dir --constraint /src/constraints.txt /src

ENV PATH=/opt/hgateway/bin:$PATH HGATEWAY_DATA_DIR=/data PORT=3000
# hgateway.yml is read from here, if there is one.
WORKDIR /etc/hgateway
USER 10001:10001
# The private Redis and the audit's archive.
VOLUME /data
EXPOSE 3000

HEALTHCHECK --interval=15s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h, os; c = h.HTTPConnection('127.0.0.1', int(os.environ['PORT'])); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["hgateway"]
CMD ["serve", "--host", "0.0.0.0"]
