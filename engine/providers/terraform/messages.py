"""The messages of the plugin protocol that Stackdeck uses, declared by their field numbers.

Both versions have the same numbers, except in an attribute's schema. A schema stays bytes until it is needed.
"""

import types
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

_ATTRIBUTE = (
    "name 1 string, type 2 bytes, description 3 string, required 4 bool, optional 5 bool, computed 6 bool"
)
# A star marks a repeated field.
_MESSAGES = {
    "Empty": "",
    "Value": "msgpack 1 bytes, json 2 bytes",
    "Identity": "data 1 Value",
    "Step": "attribute 1 string, key 2 string, index 3 int64",
    "Path": "steps 1 Step*",
    "Diagnostic": "severity 1 int32, summary 2 string, detail 3 string, path 4 Path",
    "Client": "write_only 2 bool",
    "Server": "plan_destroy 1 bool, schema_optional 2 bool",
    "Entry": "name 1 string, schema 2 bytes",
    "Schemas": "provider 1 bytes, resources 2 Entry*, data_sources 3 Entry*, diagnostics 4 Diagnostic*, "
    "meta 5 bytes, server 6 Server",
    "Schema": "version 1 int64, block 2 Block",
    "Block": "attributes 2 bytes*, blocks 3 NestedBlock*, description 4 string, deprecated 6 bool",
    "NestedBlock": "name 1 string, block 2 Block, nesting 3 int32, min_items 4 int64, max_items 5 int64",
    "Attribute5": f"{_ATTRIBUTE}, sensitive 7 bool, deprecated 9 bool, write_only 10 bool",
    "Attribute6": f"{_ATTRIBUTE}, sensitive 7 bool, deprecated 9 bool, nested 10 Object, write_only 11 bool",
    "Object": "attributes 1 bytes*, nesting 3 int32",
    "IdentityVersion": "version 1 int64",
    "IdentityEntry": "name 1 string, schema 2 IdentityVersion",
    "IdentitySchemas": "entries 1 IdentityEntry*, diagnostics 2 Diagnostic*",
    "Checked": "diagnostics 1 Diagnostic*",
    "Prepare": "config 1 Value",
    "Prepared": "config 1 Value, diagnostics 2 Diagnostic*",
    "Configure": "terraform_version 1 string, config 2 Value, client 3 Client",
    "Validate": "type 1 string, config 2 Value, client 3 Client",
    "RawState": "json 1 bytes",
    "Upgrade": "type 1 string, version 2 int64, state 3 RawState",
    "Upgraded": "state 1 Value, diagnostics 2 Diagnostic*",
    "Read": "type 1 string, state 2 Value, private 3 bytes, meta 4 Value, client 5 Client, identity 6 Identity",
    "WasRead": "state 1 Value, diagnostics 2 Diagnostic*, private 3 bytes, identity 5 Identity",
    "Plan": "type 1 string, prior 2 Value, proposed 3 Value, config 4 Value, private 5 bytes, meta 6 Value, "
    "client 7 Client, identity 8 Identity",
    "Planned": "state 1 Value, replaces 2 Path*, private 3 bytes, diagnostics 4 Diagnostic*, identity 7 Identity",
    "Apply": "type 1 string, prior 2 Value, planned 3 Value, config 4 Value, private 5 bytes, meta 6 Value, "
    "identity 7 Identity",
    "Applied": "state 1 Value, private 2 bytes, diagnostics 3 Diagnostic*, legacy 4 bool, identity 5 Identity",
    "Import": "type 1 string, id 2 string, client 3 Client",
    "ImportedOne": "type 1 string, state 2 Value, private 3 bytes, identity 4 Identity",
    "Imported": "resources 1 ImportedOne*, diagnostics 2 Diagnostic*",
    "ReadData": "type 1 string, config 2 Value, meta 3 Value, client 4 Client",
    "DataRead": "state 1 Value, diagnostics 2 Diagnostic*",
}


def _declared() -> Any:
    kinds = descriptor_pb2.FieldDescriptorProto
    # In proto2 a field that is set to zero can be told from one that is not set, as a path's steps need.
    file = descriptor_pb2.FileDescriptorProto(name="terraform.proto", package="terraform", syntax="proto2")
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        for field_name, number, kind in map(str.split, filter(None, fields.split(", "))):
            label = kinds.LABEL_REPEATED if kind.endswith("*") else kinds.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=int(number), label=label)
            kind = kind.rstrip("*")
            if kind in _MESSAGES:
                field.type, field.type_name = kinds.TYPE_MESSAGE, f".terraform.{kind}"
            else:
                field.type = getattr(kinds, f"TYPE_{kind.upper()}")
    classes = message_factory.GetMessages([file], descriptor_pool.DescriptorPool())
    return types.SimpleNamespace(**{name.removeprefix("terraform."): each for name, each in classes.items()})


pb = _declared()

# Version 6's name for each call that version 5 names otherwise.
IN_VERSION_5 = {
    "GetProviderSchema": "GetSchema",
    "ValidateProviderConfig": "PrepareProviderConfig",
    "ValidateResourceConfig": "ValidateResourceTypeConfig",
    "ValidateDataResourceConfig": "ValidateDataSourceConfig",
    "ConfigureProvider": "Configure",
    "StopProvider": "Stop",
}
