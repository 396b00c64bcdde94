import pytest
from tinyblas.reduce import total


@pytest.mark.parametrize("count", [0, 1, 100])
def test_sum_of_ones(count):
    assert total([1.0] * count) == count
