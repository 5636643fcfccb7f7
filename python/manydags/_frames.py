"""Converts between the caller's kind of frame and Arrow."""

import importlib.util
import os
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from .errors import InputError


def library_of(data: Any) -> str:
    """The library of a frame or of a class that it extends. For anything else it is pandas, if that is installed."""
    for base in type(data).__mro__:
        name = base.__module__.partition(".")[0].lstrip("_")
        if name in ("pandas", "polars", "pyarrow", "duckdb", "pyspark"):
            return name
    return "pandas" if importlib.util.find_spec("pandas") else "pyarrow"


def to_rows(data: Any) -> Any:
    """A list of paths, or an Arrow table."""
    paths = data if isinstance(data, list | tuple) else [data]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        return [os.fspath(path) for path in paths]
    if hasattr(data, "iloc") and hasattr(data, "columns"):
        return pa.Table.from_arrays(
            [_from_pandas(column) for _, column in data.items()],
            names=[str(name) for name in data.columns],
            metadata={"pandas": "{}"},
        )
    if hasattr(data, "toArrow"):
        return data.toArrow()
    if hasattr(data, "collect"):
        data = data.collect()
    if isinstance(data, dict) or hasattr(data, "__arrow_c_stream__"):
        return pa.table(data)
    raise TypeError(f"expected a data frame or a path, not {type(data).__name__}")


def _from_pandas(column: Any) -> Any:
    if str(column.dtype) == "category" and column.cat.categories.dtype.kind == "O":
        column = column.cat.rename_categories(str)
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise InputError(f"column '{column.name}' has no one type; convert it with astype ({error})") from None


def from_arrow(table: pa.Table, library: str) -> Any:
    if library == "polars":
        import polars

        return polars.from_arrow(table)
    if library == "duckdb":
        import duckdb

        return duckdb.from_arrow(table)
    return table if library == "pyarrow" else table.to_pandas()


def _cast_like(cells: Any, old: Any) -> Any:
    if not pa.types.is_dictionary(old.type):
        is_respelled = pa.types.is_floating(cells.type) and "string" in str(old.type)
        return (
            pc.coalesce(old.cast(pa.large_string()), cells.cast(pa.large_string())).cast(old.type)
            if is_respelled
            else cells.cast(old.type)
        )
    states = old.combine_chunks().dictionary
    kind = pa.large_string() if pa.types.is_string_view(states.type) else states.type
    places = pc.index_in(cells.cast(kind), states.cast(kind)).combine_chunks().cast(old.type.index_type)
    return pa.DictionaryArray.from_arrays(places, states, ordered=old.type.ordered)


def with_results(data: Any, rows: Any, results: Any, filled: frozenset[int] = frozenset()) -> Any:
    """`results` start with the columns of `rows`. Those keep their types and index, and change only if `filled`."""
    results, library = pa.table(results), library_of(data)
    if isinstance(rows, list):
        return from_arrow(results, library)
    changed = {place: _cast_like(results.column(place), rows.column(place)) for place in filled}
    added = [
        (results.field(place).name, results.column(place)) for place in range(rows.num_columns, results.num_columns)
    ]
    if not hasattr(data, "iloc"):
        for place, cells in changed.items():
            rows = rows.set_column(place, rows.field(place), cells)
        for name, cells in added:
            rows = rows.append_column(name, cells)
        return from_arrow(rows, library)
    import pandas

    data = data.copy() if changed else data
    for place, cells in changed.items():
        kind = data.dtypes.iloc[place]
        if isinstance(kind, pandas.CategoricalDtype):
            data.isetitem(place, pandas.Categorical.from_codes(cells.indices.fill_null(-1), dtype=kind))
        else:
            data.isetitem(place, pandas.Series(cells.to_numpy(), index=data.index).astype(kind))
    more = pandas.DataFrame({name: cells.to_numpy() for name, cells in added}, index=data.index)
    return pandas.concat([data, more], axis=1) if added else data
