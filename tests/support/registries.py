"""A small schema registry on loopback, and records from confluent-kafka's own serializers."""

import json
import threading
import uuid
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from confluent_kafka import schema_registry as confluent
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format


class LocalRegistry:
    """The routes that a serializer and the service use. Set `failure` to a status, or "silent"."""

    def __init__(self, login=None):
        self.schemas, self.subjects, self.failure, self.asked = [], {}, None, 0
        self._login = login and "Basic " + b64encode(login.encode()).decode()
        self._closing = threading.Event()
        registry = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                registry.asked += 1
                if registry.failure == "silent":
                    registry._closing.wait()
                    return
                sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, answer = registry._answer(self.path, sent, self.headers["Authorization"])
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(answer).encode())

            do_POST = do_GET

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.options = {"url": self.url} | ({"basic.auth.user.info": login} if login else {})

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, path, sent, login):
        if self.failure or login != self._login:
            return self.failure or 401, {"error_code": self.failure or 401, "message": "no"}
        url = urlsplit(path)
        match [unquote(part) for part in url.path.strip("/").split("/")]:
            case ["subjects", subject, "versions"] | ["subjects", subject] if sent:
                found = [self._register(subject, json.loads(sent))]
            case ["subjects", subject, "versions", version]:
                found = self.subjects.get(subject, [])[int(version) - 1 :]
            case ["schemas", "ids" | "guids", name]:
                found = [s for s in self.schemas if name in (str(s["id"]), s["guid"])]
            case ["schemas", "types"]:
                return 200, ["AVRO", "JSON", "PROTOBUF"]
            case _:
                found = []
        if not found:
            return 404, {"error_code": 40403, "message": "Schema not found"}
        is_text = not sent and parse_qs(url.query).get("format") != ["serialized"]
        if is_text and found[0].get("schemaType") == "PROTOBUF":
            return 200, found[0] | {"schema": 'syntax = "proto3";'}
        return 200, found[0]

    def _register(self, subject, schema):
        versions = self.subjects.setdefault(subject, [])
        for known in versions:
            if known["schema"] == schema["schema"]:
                return known
        names = {"id": len(self.schemas) + 1, "guid": str(uuid.uuid4()), "subject": subject}
        versions.append(schema | names | {"version": len(versions) + 1})
        self.schemas.append(versions[-1])
        return versions[-1]

    def reference(self, name, schema):
        """Register an Avro schema for others to refer to."""
        self._register(name, {"schema": json.dumps(schema)})
        return confluent.SchemaReference(name, name, 1)

    def writer(self, kind, schema, references=(), framing="id"):
        """Gives `write(message, side="value")`, which returns the bytes and the headers."""
        by_name = {
            "id": confluent.prefix_schema_id_serializer,
            "guid": lambda payload, _, name: name.guid_to_bytes() + payload,
            "header": confluent.header_schema_id_serializer,
        }
        conf = {"schema.id.serializer": by_name[framing], "subject.name.strategy.type": "TOPIC"}
        client = confluent.SchemaRegistryClient(self.options)
        if kind == "PROTOBUF":
            serialize = ProtobufSerializer(schema, client, conf)
        else:
            whole = confluent.Schema(json.dumps(schema), kind, list(references))
            if kind == "AVRO":
                serialize = AvroSerializer(client, whole, conf=conf)
            else:
                serialize = JSONSerializer(whole, client, conf=conf | {"validate": False})

        def write(message, side="value"):
            message = schema(**message) if kind == "PROTOBUF" else message
            context = SerializationContext("edges", side, [])
            return serialize(message, context), context.headers

        return write


def avro(name, /, extras=(), **fields):
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed, **dict(extras)}


def proto_file(messages, imports=()):
    """The classes of a new proto3 file, by name. A field is `[optional|repeated] TYPE`."""
    name = f"p{uuid.uuid4().hex}"
    file = descriptor_pb2.FileDescriptorProto(name=f"{name}.proto", package=name, syntax="proto3")
    file.dependency.extend(imports)
    for title, fields in messages.items():
        message = file.message_type.add(name=title)
        for number, (field, declared) in enumerate(fields.items(), 1):
            label, _, kind = declared.rpartition(" ")
            typed = f"type: TYPE_{kind.upper()}" if kind.islower() else f'type_name: "{kind}"'
            added = text_format.Parse(typed, message.field.add(name=field, number=number, label=1))
            if label == "repeated":
                added.label = added.LABEL_REPEATED
            elif label == "optional":
                added.proto3_optional, added.oneof_index = True, len(message.oneof_decl)
                message.oneof_decl.add(name=f"_{field}")
    made = descriptor_pool.Default().AddSerializedFile(file.SerializeToString())
    return {n: message_factory.GetMessageClass(m) for n, m in made.message_types_by_name.items()}
