from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sensemble.ensemble.decoding import assign, decode


def brute_force(probabilities, quota):
    """The fewest samples beyond the quota, and of those labellings the likeliest."""

    def cost(labels):
        excess = (np.bincount(labels) - quota).clip(min=0).sum()
        return excess, -np.log(probabilities[np.arange(len(labels)), labels]).sum()

    rows, classes = probabilities.shape
    return min(map(list, product(range(classes), repeat=rows)), key=cost)


def random_rows(seed, rows, classes):
    return np.random.default_rng(seed).dirichlet(np.arange(1, classes + 1), rows)


@settings(max_examples=150)
@given(st.integers(0, 999), st.integers(1, 6), st.integers(2, 3), st.integers(1, 3))
def test_decoding_equals_brute_force_even_when_the_bucket_overflows(seed, rows, classes, quota):
    probabilities = random_rows(seed, rows, classes)
    assert assign(probabilities, quota).tolist() == brute_force(probabilities, quota)


@given(st.integers(0, 999))
def test_online_each_sample_gets_its_slot_in_the_solution_so_far(seed):
    probabilities = random_rows(seed, 5, 3)
    expected = [brute_force(probabilities[:end], 1)[-1] for end in range(1, 6)]
    assert decode(probabilities, ["one"] * 5, 1, online=True).tolist() == expected


@pytest.mark.parametrize(("online", "expected"), [(False, [1, 0, 0]), (True, [0, 0, 0])])
def test_buckets_are_apart_and_online_answers_are_final(online, expected):
    probabilities = np.array([[0.6, 0.4], [0.9, 0.1], [0.9, 0.1]])
    assert decode(probabilities, ["a", "b", "a"], 1, online).tolist() == expected


def test_zeros_are_no_obstacle():
    assert sorted(assign(np.array([[1.0, 0], [1, 0]]), 1)) == [0, 1]
