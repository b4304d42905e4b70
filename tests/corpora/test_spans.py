import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from paratok.corpora.folder import read_folder
from paratok.errors import InputError


@pytest.fixture
def spans(make):
    def spans(header, *rows):
        table = f"file\ttext\t{header}\n" + "".join(f"a.wav\tword {n}\t{row}\n" for n, row in enumerate(rows))
        return [
            getattr(row, "span", row) for row in read_folder(make({"a.wav": "", "t.tsv": table.replace("|", "\t")}))
        ]

    return spans


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("Start (hh:mm:ss)|End (hh:mm:ss)", "00:00:10|00:00:12"),
        ("Begin Time - ss.msec|End Time - ss.msec|Duration - ss.msec", "10.0|12.0|2.0"),
        (
            "Begin Time - hh:mm:ss.ms|Begin Time - msec|End Time - PAL|End Time - msec",
            "00:00:10.000|10000|0:0:12:0|12000",
        ),
        ("tmin|tmax", "10|12"),
        ("xmin|xmax", "1e1|1.2E+01"),
        ("from|to", "0:10|0:12"),
        ("onset|offset", "10|12"),
        ("onset|offset|duration", "10|12|2"),
        ("offset|duration", "10|2"),
        ("start|duration", "10|2"),
        ("start|end|duration", "10|12|3600"),
        ("start_ms|end_ms", "10000|12000"),
        ("segmentStartTime|segmentEndTime", "10 s|12s"),
        ("Start [mm:ss]|Stop [mm:ss]", "00:10|00:12,0"),
        ("time_start|time_end|start_frame", "10|12|250"),
    ],
)
def test_plain_times_are_read(spans, header, row):
    assert spans(header, row) == [(10, 12)]


@pytest.mark.parametrize(
    ("header", "rows", "named"),
    [
        ("start|end", ["00:00:01:12|00:00:02:00"], "start"),
        ("start_sample|end_sample", ["16000|32000"], "start_sample"),
        ("start|end_frame", ["1|50"], "end_frame"),
        ("Start (min)|End (min)", ["1.5|2"], "Start (min)"),
        ("Time", ["0:10 - 0:12"], "Time"),
        ("timestamp", ["00:00:10"], "timestamp"),
        ("segment", ["0:10-0:12"], "segment"),
        ("Début|Fin", ["10|12"], "Début"),
        ("onset|offset|duration", ["10|12|5"], "offset"),
        ("start|offset", ["10|12"], "offset"),
        ("start|onset|end", ["10|11|12"], "onset"),
        ("Start (mm:ss)|End (mm:ss)", ["01:30:00|01:32:00"], "Start (mm:ss)"),
        ("start_ms|end_ms", ["1,250|2,500"], "start_ms"),
        ("start|end|start|end", ["1|2|3|4"], "start "),
        ("alku|loppu", ["1|2", "3|4"], "alku"),
    ],
)
def test_a_column_that_may_be_a_time_stops_the_table(spans, header, rows, named):
    with pytest.raises(InputError, match=r"t\.tsv, line \d: the column") as stopped:
        spans(header, *rows)
    assert repr(named) in str(stopped.value)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("duration|up_votes|age", "2.5|3|40"),
        ("from|to", "fr|en"),
        ("timestamp|time", "1700000000|2024-05-01 10:30:00"),
        ("start|end", "|"),
        ("time_of_day|native_to|time_signature", "10:30|Peru|4/4"),
    ],
)
def test_other_columns_leave_the_recording_whole(spans, header, row):
    assert spans(header, row) == [None]


@pytest.mark.parametrize("cell", ["nan", "-1", "0:75", "inf"])
def test_what_is_no_time_loses_only_its_row(spans, cell):
    problem, span = spans("start|end", f"{cell}|90", "1|2")
    assert f"{cell!r} is not a time" in problem.message and span == (1, 2)


def test_parquet_has_the_same_columns(make):
    folder = make({"a.wav": ""})
    rows = [{"file": "a.wav", "text": "hi", "tmin": start, "tmax": 2 * start} for start in (6.25e-05, float("nan"))]
    pq.write_table(pa.Table.from_pylist(rows), folder / "t.parquet")
    assert [row.span for row in read_folder(folder)] == [(6.25e-05, 1.25e-04), None]
