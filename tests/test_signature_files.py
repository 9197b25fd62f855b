from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgematch.errors import UnusableSample
from edgematch.samples.grid import read_grid
from edgematch.samples.signature import MAX_POINTS, read_signature, write_signature

X = [1000 + 7 * n for n in range(20)]
Y = [(n * n) % 31 - 5 for n in range(20)]
MS = [10 * n + 200 * (n >= 12) for n in range(20)]
PRESSURE = [300 + n for n in range(20)]
DOWN = [int(n not in (0, 12)) for n in range(20)]


def text(head, *columns, separator=",", end="\n"):
    return end.join([head, *(separator.join(map(str, row)) for row in zip(*columns, strict=True)), ""])


CLEAN = text("x,y,time,pressure", X, Y, MS, PRESSURE)
SVC = text("20", X, Y, [31275775 + t for t in MS], DOWN, X, X, PRESSURE, separator=" ", end="\r\n")
ENDS = [int(n == 11) for n in range(20)]
SUSIG = text("X, Y, TStamp, Pres., EndPts\nDataSize: 20", X, Y, MS, PRESSURE, ENDS, separator=" ")
MOBISIG = text(
    "x,y,timestamp,pressure,fingerarea,velocityx,velocityy,accelx,accely,accelz,gyrox,gyroy,gyroz",
    *(X, Y, [86400000 + t for t in MS], [f"{p / 100}E2" for p in PRESSURE], *[["-1.5E-4"] * 20] * 9),
)
COMMAS = [str(t / 1000).replace(".", ",") for t in MS]
START = datetime(2026, 3, 1, 23, 59, 59, 900000, UTC)


def check(signature):
    assert (signature.x.tolist(), signature.y.tolist()) == (X, Y)
    assert signature.time.tolist() == [t / 1000 for t in MS]


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        SVC,
        SUSIG,
        MOBISIG,
        SVC.replace(" ", "\t"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n").upper(),
        "Signed at the desk\n" + CLEAN + ",,,\nEnd of export\n",
        text("sep=;\nX (mm);Y (mm);Time [s];Pressure", X, Y, COMMAS, PRESSURE, separator=";"),
        text("n,pressure,t,y,x\n,level,ms,px,px", X, PRESSURE, MS, Y, X) + "Total,1,2,3,4\n",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_form_gives_the_same_points(saved, encoding):
    signature = read_signature(saved.encode(encoding))
    check(signature)
    assert signature.pressure.tolist() == PRESSURE


@pytest.mark.parametrize(
    "clock",
    [
        [t / 1000 for t in MS],
        [f"{1767225600 + t / 1000:.3f}" for t in MS],
        [1767225600123 + t for t in MS],
        [(1767225600123 + t) * 10**3 for t in MS],
        [(1767225600123 + t) * 10**6 for t in MS],
        [(START + timedelta(milliseconds=t)).isoformat() for t in MS],
        [f"10:00:00.{t:03}" for t in MS],
    ],
)
def test_the_unit_of_time_is_found(clock):
    check(read_signature(text("x,y,timestamp", X, Y, clock).encode()))


def test_a_unit_in_the_header_is_believed():
    signature = read_signature(text("x,y,Time (ms)", X, Y, [t * 100 for t in MS]).encode())
    assert signature.time[1] == 1


@pytest.mark.parametrize(
    "saved",
    [
        SVC,
        SUSIG,
        text("20", X, Y, MS, [down + 2 for down in DOWN], separator=" "),
        text("x,y,t,stroke", X, Y, MS, [int(n >= 12) for n in range(20)]),
        text("x,y,t,Pen Up", X, Y, MS, [not down for down in DOWN]),
    ],
)
def test_pen_lifts_are_read(saved):
    assert read_signature(saved.encode()).pen_down.tolist() == DOWN


@pytest.mark.parametrize("pressure", ["0.5", "0", ""])
def test_a_constant_or_empty_pressure_is_none(pressure):
    signature = read_signature(text("x,y,t,pressure", X, Y, MS, [pressure] * 20).encode())
    assert signature.pressure is None
    assert signature.pen_down is None


def test_a_written_signature_reads_back():
    signature = read_signature(SVC.encode())
    assert all(map(np.array_equal, read_signature(write_signature(signature)), signature))


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        ("", "empty"),
        ("x,y,t\n", "no points"),
        ("x,y,t\n1,1,0\n", "a single dot"),
        ("1\n5 5 100 0\n", "a single dot"),
        (text("x,y,t", [5] * 20, [5] * 20, MS), "a single dot"),
        (CLEAN.replace("1014", "NaN"), "line 4: x is missing, NaN"),
        (SVC.replace("1014", "nan"), "line 4: x is missing, NaN"),
        (CLEAN.replace("1133", "nan"), "line 21: x is missing, NaN"),
        (CLEAN.replace("1014", "10l4"), "line 4: x '10l4' is not a number"),
        (CLEAN.replace("1014", "1e40"), "too large"),
        (SVC.replace("20\r", "25\r", 1), "cut short"),
        (text("x,y", X, Y), "columns x, y, time"),
        (text("x,y,t", X, Y, ["1.77E+12"] * 20), "time does not advance"),
        (text("x,y,t", X, Y, MS[::-1]), "time does not advance"),
        (text("x,y,time_ns", X, Y, MS), "check the unit"),
        (text("x,y,t,x", X, Y, MS, Y), "two different columns"),
        ("P5 8 8 255 ", "picture"),
        ("1," * 10**6, "one point on each line"),
    ],
    ids=range(18),
)
def test_an_unusable_file_is_refused_with_the_cause(saved, cause):
    with pytest.raises(UnusableSample, match=cause):
        read_signature(saved.encode())


def test_the_limit_on_points_is_exact():
    points = range(MAX_POINTS)
    data = text("x,y,t", points, points, points).encode()
    assert len(read_signature(data).x) == MAX_POINTS
    for longer in (data + b"1,1,1\n", data * 2, data.replace(b",", b";") * 3):
        with pytest.raises(UnusableSample, match="limit of 100,000 points"):
            read_signature(longer)


@given(st.lists(st.floats(-1e18, 1e18).filter(lambda x: x == 0 or abs(x) > 1e-30), min_size=1))
def test_the_kernel_reads_numbers_as_python_does(values):
    grid = read_grid("\n".join(map(repr, values)).encode(), 0, ord(","), 1, 1000)
    np.testing.assert_allclose(grid[:, 0], values, rtol=1e-15)


@given(st.integers(0, len(CLEAN)), st.integers(0, 3), st.text("0123456789.,-+eE \r\n\t;x", max_size=3))
def test_the_kernel_and_the_table_reader_agree_on_a_damaged_file(at, cut, inserted):
    def outcome(saved):
        try:
            return [np.asarray(column).tolist() for column in read_signature(saved.encode())]
        except UnusableSample:
            return None

    damaged = CLEAN[:at] + inserted + CLEAN[at + cut :]
    assert outcome(damaged) == outcome("A title keeps this from the kernel\n" + damaged)


@pytest.mark.parametrize("corpus", ["svc2004-task2", "susig-visual"])
def test_every_file_of_a_corpus_is_read(corpora, corpus):
    files = list((corpora / "signatures" / corpus).glob("*/*"))
    seconds = [read_signature(file.read_bytes()).time[-1] for file in files]
    assert len(files) >= 800
    assert 0.5 < min(seconds) < max(seconds) < 40
