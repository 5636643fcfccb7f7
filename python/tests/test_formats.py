"""Typed files, as other libraries write them."""

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

import manydags


def columns(source, **keywords):
    return {column.name: column for column in manydags.inspect(source, **keywords).columns}


@pytest.mark.parametrize("form", ["parquet", "feather"])
def test_arrow_files_keep_types_nulls_and_order(mixed, tmp_path, form):
    mixed = mixed.reset_index(drop=True).assign(
        when=pd.Timestamp("2020", tz="Europe/Oslo") + pd.to_timedelta(np.arange(300) % 9, "D"),
        raw=[b"\xff", b"\xfe"] * 150,
    )
    getattr(mixed, f"to_{form}")(tmp_path / "t")
    found = columns(tmp_path / "t")
    assert (found["grade"].kind, found["grade"].states) == ("ordinal", ["low", "mid", "high"])
    assert (found["country"].states, found["country"].missing) == (["NA", "US"], 0)
    assert found["when"].kind == "date" and not found["raw"].used


def test_saved_forms_give_the_same_numbers(mixed, tmp_path):
    mixed = mixed.assign(grade=mixed.grade.astype(str), country=mixed.country + "X", ill=mixed.ill.astype(int))
    mixed.loc[1000:1009, "age"] = np.nan
    mixed.to_csv(tmp_path / "t.csv")
    mixed.to_parquet(tmp_path / "t.parquet")
    mixed.to_stata(tmp_path / "t.dta", write_index=False)
    mixed.to_excel(tmp_path / "t.xlsx", index=False)
    pyreadstat.write_sav(mixed, tmp_path / "t.sav")
    pyreadstat.write_xport(mixed, tmp_path / "t.xpt")
    posterior = manydags.learn(mixed)
    predicted, filled = posterior.predict(mixed, "ill")["P(ill=1)"], posterior.impute(mixed).age
    for path in tmp_path.iterdir():
        assert manydags.learn(path).arcs.equals(posterior.arcs), path
        assert list(posterior.predict(path, "ill")["P(ill=1)"]) == list(predicted), path
        assert list(posterior.impute(path).age) == list(filled), path


def test_value_labels_and_declared_missing_codes(tmp_path):
    frame = pd.DataFrame({"smokes": [2.0, 1.0, 9.0] * 40, "day": pd.date_range("2020", periods=120)})
    labels = {"smokes": {1: "yes", 2: "no", 9: "refused"}}
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels=labels, missing_ranges={"smokes": [9]})
    frame.replace({9.0: np.nan}).to_stata(
        tmp_path / "t.dta", value_labels=labels, write_index=False, convert_dates={"day": "td"}
    )
    for path in tmp_path.iterdir():
        found = columns(path)
        assert (found["smokes"].states, found["smokes"].missing, found["day"].kind) == (["yes", "no"], 40, "date")
        path.write_bytes(path.read_bytes()[:200])
        with pytest.raises(manydags.InputError, match="cannot be read"):
            columns(path)


def test_workbooks_are_read_as_they_are_seen(mixed, tmp_path):
    path = tmp_path / "t.xlsx"
    mixed.assign(country=mixed.country + "X").groupby(["country", "ill"]).size().rename("n").to_excel(path)
    book = openpyxl.load_workbook(path)
    book.copy_worksheet(book.active).sheet_state = "hidden"
    book.save(path)
    read = manydags.inspect(path, count_column="n")
    assert (read.rows, read.missing_cells) == (300, 0)
    book.active["C2"] = "=1+1"
    book.save(path)
    with pytest.raises(manydags.InputError, match="formula"):
        columns(path, count_column="n")
