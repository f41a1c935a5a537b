"""Cutting a text or a stream at arbitrary points."""

from itertools import pairwise

from hypothesis import strategies as st


def split(data, cuts):
    return [data[start:end] for start, end in pairwise([0, *sorted(cut % (len(data) + 1) for cut in cuts), len(data)])]


cut_points = st.lists(st.integers(0, 999), max_size=12) | st.just(range(999))
