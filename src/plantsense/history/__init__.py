"""A plant's history, straight from an OPC UA server or a database.

`pulling` asks a source (`opcua_source` or `sql_source`) for one window of time after another.
The answers wait in a `spool` on disk, so that a pull can continue after an interruption. At the
end they become one table of `readings`. The live runner uses `opcua_reader` directly.
"""
