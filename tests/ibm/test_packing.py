from hypothesis import given
from hypothesis import strategies as st

from qmlcli.backends.ibm.packing import Piece, RowSize, gaps, pack


def rows_of(pieces):
    return [(key, row) for key, start, stop in pieces for row in range(start, stop)]


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(1, 25)), max_size=6))
def test_every_row_is_in_one_job_and_no_job_is_too_large(requests):
    wholes = [Piece(str(key), 0, rows) for key, (rows, _) in enumerate(requests)]
    sizes = {str(key): RowSize(1.0, most) for key, (_, most) in enumerate(requests)}
    jobs = pack(wholes, sizes)
    assert rows_of(piece for job in jobs for piece in job) == rows_of(wholes)
    assert all(0 < sum(p.rows / sizes[p.key].most_a_job for p in job) < 1 + 1e-9 for job in jobs)


@given(st.lists(st.integers(0, 60), max_size=6), st.integers(1, 25))
def test_like_rows_take_the_fewest_jobs(lengths, most):
    wholes = [Piece(str(key), 0, rows) for key, rows in enumerate(lengths)]
    assert len(pack(wholes, {piece.key: RowSize(1.0, most) for piece in wholes})) == -(-sum(lengths) // most)


@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 20), st.integers(1, 10)), max_size=6))
def test_gaps_are_the_rows_not_covered(spans):
    whole, covered = Piece("a", 0, 30), [Piece(key, start, start + rows) for key, start, rows in spans]
    assert rows_of(gaps(whole, covered)) == sorted(set(rows_of([whole])) - set(rows_of(covered)))
