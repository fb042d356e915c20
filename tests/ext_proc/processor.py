"""A real gRPC ext_proc server. Each filter tells it in gRPC metadata which role to play."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
from envoy.service.ext_proc.v3 import external_processor_pb2 as protocol
from envoy.service.ext_proc.v3 import external_processor_pb2_grpc as service

from harness.envoy import TYPE

DUPLEX = "FULL_DUPLEX_STREAMED"
MODEL_HEADER = "x-model"
# Long enough for the filter to be holding the body when the headers are let go.
HEADER_SECONDS = 0.05


def ext_proc(name, mode, role="observer"):
    """An HTTP filter that calls the cluster `processor`. The roles:

    - `observer` answers each message as it comes.
    - `router` waits for the whole body, names its model in a header and has the route chosen again, as a
      body-based router or an endpoint picker does.
    - `keeper` also keeps the body, as Envoy AI Gateway's filter on the listener does.
    - `replayer` sends the kept body on a retry or a stream, as Envoy AI Gateway's filter on the cluster does.
    """
    modes = {"request_header_mode": "SEND", "request_body_mode": mode, "response_header_mode": "SKIP"}
    if role != "replayer":
        modes |= {"response_header_mode": "SEND", "response_body_mode": mode}
    if mode == DUPLEX:
        modes |= {"request_trailer_mode": "SEND", "response_trailer_mode": "SEND"}
    metadata = [{"key": "role", "value": role}, {"key": "mode", "value": mode}]
    config = {
        "@type": TYPE + "filters.http.ext_proc.v3.ExternalProcessor",
        "grpc_service": {"envoy_grpc": {"cluster_name": "processor"}, "initial_metadata": metadata},
        "processing_mode": modes,
        "message_timeout": "60s",
    }
    return {"name": name, "typed_config": config}


class Processor(service.ExternalProcessorServicer):
    """A context manager. `bodies` has each request body that a filter was shown in full."""

    def __init__(self):
        self.bodies = []
        self._kept, self._attempted = {}, set()

    def __enter__(self):
        self._server = grpc.server(ThreadPoolExecutor(32), options=[("grpc.max_receive_message_length", -1)])
        service.add_ExternalProcessorServicer_to_server(self, self._server)
        self.port = self._server.add_insecure_port("127.0.0.1:0")
        self._server.start()
        return self

    def __exit__(self, *_):
        self._server.stop(0).wait()

    def Process(self, messages, context):
        metadata = dict(context.invocation_metadata())
        role, is_duplex = metadata["role"], metadata["mode"] == DUPLEX
        request_id, body, holds = None, b"", False
        for message in messages:
            kind = message.WhichOneof("request")
            part = getattr(message, kind)
            if kind == "request_headers":
                request_id = next(it.raw_value for it in part.headers.headers if it.key == "x-request-id")
                holds = is_duplex and role != "observer" and not part.end_of_stream
                if not holds:
                    time.sleep(HEADER_SECONDS)
                    yield _answer(kind, self._replay(request_id) if role == "replayer" else {})
            elif kind == "request_body":
                body += part.body
                routing = {}
                if part.end_of_stream:
                    self.bodies.append(body)
                    routing = {} if role == "observer" else _route_by(body)
                    if role == "keeper":
                        self._kept[request_id] = body
                if not holds:
                    yield _answer(kind, _echo(part.body, part.end_of_stream) if is_duplex else routing)
                elif part.end_of_stream:
                    yield _answer("request_headers", routing)
                    yield _answer(kind, _echo(body, True))
            elif kind == "response_body" and is_duplex:
                yield _answer(kind, _echo(part.body, part.end_of_stream))
            else:
                yield protocol.ProcessingResponse(**{kind: {}})

    def _replay(self, request_id):
        body, is_retry = self._kept[request_id], request_id in self._attempted
        self._attempted.add(request_id)
        if not (is_retry or json.loads(body).get("stream")):
            return {}
        return {
            "status": "CONTINUE_AND_REPLACE",
            "header_mutation": _set("content-length", str(len(body))),
            "body_mutation": {"body": body},
        }


def _answer(kind, response):
    return protocol.ProcessingResponse(**{kind: {"response": response}})


def _echo(body, is_last):
    return {"body_mutation": {"streamed_response": {"body": body, "end_of_stream": is_last}}}


def _route_by(body):
    return {"header_mutation": _set(MODEL_HEADER, json.loads(body)["model"]), "clear_route_cache": True}


def _set(name, value):
    header = {"key": name, "raw_value": value.encode()}
    return {"set_headers": [{"header": header, "append_action": "OVERWRITE_IF_EXISTS_OR_ADD"}]}
