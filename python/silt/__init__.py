"""Delta Lake tables, without a JVM: through SQL, or with the names of the `deltalake` package."""

from silt import _loading  # noqa: F401 - before anything imports the extension.
from silt._changes import TableAlterer, TableFeatures, TableMerger, TableOptimizer
from silt._commit import CommitProperties, PostCommitHookProperties, Transaction
from silt._connection import Connection, connect, sql
from silt._native import version as __version__
from silt._result import Result
from silt._table import DeltaTable, Metadata, ProtocolVersions, read
from silt._writer import convert_to_deltalake, write_deltalake
from silt.schema import DataType, Field, Schema, VariantType

__all__ = [
    "CommitProperties",
    "Connection",
    "DataType",
    "DeltaTable",
    "Field",
    "Metadata",
    "PostCommitHookProperties",
    "ProtocolVersions",
    "Result",
    "Schema",
    "TableAlterer",
    "TableFeatures",
    "TableMerger",
    "TableOptimizer",
    "Transaction",
    "VariantType",
    "__version__",
    "connect",
    "convert_to_deltalake",
    "read",
    "sql",
    "write_deltalake",
]
