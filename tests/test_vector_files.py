import io

import numpy as np
import pytest

from edgematch.errors import BadInput, UnusableSample
from edgematch.matchers.vector.training.people import read_people
from edgematch.samples.vector import VectorReader

READER = VectorReader(["span", "palm width", "thumb"])


def npy(array, **options):
    file = io.BytesIO()
    np.save(file, array, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "data",
    [
        b"1.5,-2,30\n",
        b"1.5 -2 3e1",
        b"1.5\r\n-2\r\n30\r\n",
        b"1,5;-2;30",
        b"1,5 -2 30",
        b"1,5\n-2\n30\n",
        b"[1.5, -2, 30]",
        b"ada,1.5,-2,30",
        b"span,palm width,thumb\n1.5,-2,30\n",
        b"Door 4\n\nsubject;Thumb;Span;Palm_Width\n7;30;1,5;-2\n",
        b"a,b,c\n1.5,-2,30\n",
        b"0,1,2\n1.5,-2,30\n",
        b",0\n0,1.5\n1,-2\n2,30\n",
        b"value\n1.5\n-2\n30\n",
        b"name,value\nthumb,30\nspan,1.5\npalm width,-2\n",
        "1.5\t−2\t30\t\n".encode("utf-16"),
        npy(np.array([1.5, -2, 30])),
        npy(np.array([[1.5], [-2], [30]], ">f4")),
    ],
    ids=range(18),
)
def test_a_sample_reads_the_same_in_every_form(data):
    assert READER.read(data).tolist() == [1.5, -2, 30]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"1.5,2", "holds 2 values, but the model was trained on 3"),
        (b"1\n2\n3\n4\n", "holds 4 values"),
        (b"1,,3", "value 2 is missing"),
        (b"nan\n2\n3", "value 1 is missing, NaN"),
        (b"1,2,inf", "value 3"),
        (b"1,2x,3", "'2x' is not a number"),
        (b"4,5,6\n7,8,9\n", "several rows"),
        (b"span,thumb,ring\n1,2,3\n", "no value called palm width"),
        (b"1,234;2,345;7,456", "decimals or thousands"),
        (b"\x89PNG", "picture"),
        (b"1," * 10**6, "too large"),
        (npy(np.ones((3, 3))), "not one row"),
        (npy(np.ones(3))[:-4], "damaged"),
        (npy(np.array([1, 2, None]), allow_pickle=True), "objects"),
    ],
    ids=range(15),
)
def test_an_unusable_sample_is_refused_with_the_cause(data, cause):
    with pytest.raises(UnusableSample, match=cause):
        READER.read(data)


@pytest.mark.parametrize(
    "data",
    [
        b"subject,a,b\n007,1.5,2\n7,3,4\n007,5,6\n",
        b"Hands\n\nA;B;Person\n1,5;2;007\n3;4;7\n5;6;007\n;;\nTotal;12;\n",
        b",subject,sessionIndex,rep,file,a,b\n0,007,1,1,x.png,1.5,2\n1,7,1,1,y.png,3,4\n2,007,1,2,z.png,5,6\n",
        b"who,a,b\n007,1.5,2\n7,3,4\n007,5,6\n",
        b"007 1.5 2\n7 3 4\n007 5 6\n",
        b"007;1,5;2\n7;3;4\n007;5;6\n",
    ],
)
def test_a_training_table_reads_the_same_in_every_form(data):
    people = read_people(data).people
    assert people.vectors.tolist() == [[1.5, 2], [3, 4], [5, 6]]
    assert people.person.tolist() == [0, 1, 0]


def test_gaps_repeats_and_constants_are_dealt_with_and_reported():
    data = b"who,a,b,c,age\nx,1,2,9,30\nx,1,2,9,30\nx,NaN,3,9,30\ny,4,5,8,40\n,7,7,9,50\ny,6,7,8,41\n"
    table = read_people(data, "who", ("Age",))
    assert (table.columns, table.people.vectors.tolist()) == (
        ["a", "b", "c"],
        [[1, 2, 9], [4, 5, 8], [6, 7, 8]],
    )
    assert table.notes == [
        "left out, being no measurement: age",
        "left out 2 rows with a missing or infinite value, first on line 4",
        "left out 1 row repeating an earlier one, first on line 3",
        "constant within each person, so given no weight: c",
    ]


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (b"", {}, "empty"),
        (b"hello", {}, "not a table"),
        (b"subject,a,b\n", {}, "no rows"),
        (b"subject,a\nx,1\n", {}, "at least two columns"),
        (b"subject,a,b\nx,1,2\nx,1,2,3\n", {}, "line 3 has 4 values"),
        (b"subject,a,b\nx,1,2\nx,one,2\n", {}, "line 3: a 'one' is not a number"),
        (b"subject,a,b\nx,1,2\nx,2,\nx,3,\n", {}, "the column b"),
        (b"subject,a,A\nx,1,2\n", {}, "2 columns are called a"),
        (b"subject,a,b\nx,1,2\n", {"subject": "who"}, "columns who"),
        (b"subject,a,b\nx,1,2\n", {"ignore": ("c",)}, "no column called c"),
    ],
)
def test_a_bad_training_table_is_refused_with_the_cause(data, options, cause):
    with pytest.raises(BadInput, match=cause):
        read_people(data, **options)
