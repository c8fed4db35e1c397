"""An OTLP/HTTP receiver on loopback, which decodes what it is sent."""

import json
from contextlib import asynccontextmanager

from aiohttp import web
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


class Collector:
    def __init__(self):
        self.records, self.spans, self.resources, self.sizes = [], [], [], []
        self.headers = {}
        self.refusals = 0
        self.is_refusing = set()
        """The signals that it answers with an error."""
        self.gate = None
        """An event that each request waits for."""

    @property
    def events(self):
        return [json.loads(each.body.string_value) for each in self.records]

    async def take(self, http):
        signal, body = http.match_info["signal"], await http.read()
        self.headers = http.headers
        self.sizes.append(len(body))
        if self.gate:
            await self.gate.wait()
        if signal in self.is_refusing:
            self.refusals += 1
            return web.Response(status=500)
        if signal == "logs":
            for each in ExportLogsServiceRequest.FromString(body).resource_logs:
                self.resources.append(attributes(each.resource))
                self.records += each.scope_logs[0].log_records
        else:
            for each in ExportTraceServiceRequest.FromString(body).resource_spans:
                self.spans += each.scope_spans[0].spans
        return web.Response(content_type="application/x-protobuf")


def attributes(message):
    return {each.key: _plain(each.value) for each in message.attributes}


def _plain(value):
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [*map(_plain, value.array_value.values)]
    return getattr(value, kind)


@asynccontextmanager
async def collecting():
    collector, app = Collector(), web.Application(client_max_size=2**25)
    app.router.add_post("/v1/{signal}", collector.take)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        collector.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
        yield collector
    finally:
        await runner.cleanup()
