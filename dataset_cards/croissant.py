"""A dataset's metadata in MLCommons' Croissant 1.0."""

import json

import pyarrow as pa

from browseflow.dataset_cards.sources import LICENCE_URLS, PROJECT_PAPER, credit
from browseflow.schemas.manifest import Manifest

_TERMS = (
    *("citeAs", "column", "extract", "field", "fileProperty", "fileObject", "fileSet", "format"),
    *("includes", "isLiveDataset", "jsonPath", "key", "md5", "parentField", "path", "recordSet"),
    *("references", "regex", "repeated", "replace", "separator", "source", "subField", "transform"),
    *("equivalentProperty", "samplingRate"),
)
CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
} | {term: f"cr:{term}" for term in _TERMS}


def croissant(manifest: Manifest, schemas: dict[str, pa.Schema]) -> dict[str, object]:
    """`schemas` has each table's columns. A record set spans its table's splits."""
    about = credit(manifest)
    licence = LICENCE_URLS.get(about.licence)
    return {
        "@context": CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": about.title,
        "description": (
            f"{about.title}: for each feed shown, how far the user went and what they clicked. "
            f"A file's name starts with its split. content_hash {manifest.content_hash}."
        ),
        "version": f"{manifest.format_version}.0.0",
        "citeAs": f"{about.citation} {PROJECT_PAPER}".strip(),
        **({"license": licence} if licence else {}),
        "distribution": [
            {
                "@type": "cr:FileSet",
                "@id": f"{table}-files",
                "name": f"{table}-files",
                "encodingFormat": "application/x-parquet",
                "includes": f"{table}/*.parquet",
            }
            for table in schemas
        ],
        "recordSet": [
            {
                "@type": "cr:RecordSet",
                "@id": table,
                "name": table,
                "field": [_field(table, place, column) for place, column in enumerate(schema)],
            }
            for table, schema in schemas.items()
        ],
    }


def _field(table: str, place: int, column: pa.Field, struct: str = "") -> dict[str, object]:
    kind = column.type
    # An id may not hold every character that a user's column name may.
    label = column.name if column.name.isascii() and column.name.isidentifier() else f"{place}"
    key = "/".join(filter(None, (table, struct, label)))
    field: dict[str, object] = {"@type": "cr:Field", "@id": key, "name": column.name}
    if pa.types.is_struct(kind):
        return field | {"subField": [_field(table, *each, column.name) for each in enumerate(kind)]}
    source = {"fileSet": {"@id": f"{table}-files"}, "extract": {"column": struct or column.name}}
    if struct:
        source["transform"] = {"jsonPath": json.dumps(column.name, ensure_ascii=False)}
    if pa.types.is_list(kind) or pa.types.is_fixed_size_list(kind):
        return field | {"dataType": _data_type(kind.value_type), "repeated": True, "source": source}
    return field | {"dataType": _data_type(kind), "source": source}


def _data_type(kind: pa.DataType) -> str:
    tests = {
        "sc:Integer": pa.types.is_integer,
        "sc:Float": pa.types.is_floating,
        "sc:Boolean": pa.types.is_boolean,
        "sc:DateTime": pa.types.is_timestamp,
    }
    return next((name for name, test in tests.items() if test(kind)), "sc:Text")
