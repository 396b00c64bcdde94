from tinyblas.gemm import gemm


def test_two_by_two():
    assert gemm([1, 2, 3, 4], [5, 6, 7, 8]) == [19, 22, 43, 50]


def test_identity():
    assert gemm([1, 0, 0, 1], [5, 6, 7, 8]) == [5, 6, 7, 8]
