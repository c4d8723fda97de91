import numpy as np
import pytest

import sprintnn

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((5, 7), (7, 3)),
        ((7,), (7, 3)),
        ((2, 5, 7), (7,)),
        ((7,), (7,)),
        ((2, 1, 5, 7), (3, 7, 4)),
        ((5, 0), (0, 3)),
        ((0, 5, 7), (7, 3)),
    ],
)
def test_products_are_numpys(left, right, dtype, device):
    a = RNG.normal(size=left[::-1]).astype(dtype).T
    b = RNG.normal(size=right).astype(dtype)[::-1]
    tolerance = 100 * np.finfo(dtype).eps
    product = sprintnn.matmul(a, b, device=device)
    np.testing.assert_allclose(product, a @ b, atol=tolerance, equal_nan=False, strict=True)


def test_inverses(device):
    stack = RNG.normal(size=(2, 3, 20, 20)) + 10 * np.eye(20)
    np.testing.assert_allclose(
        sprintnn.inv(stack, device=device), np.linalg.inv(stack), atol=1e-14, strict=True
    )
    np.testing.assert_array_equal(sprintnn.inv([[2, 0], [0, 4]], device=device), [[0.5, 0], [0, 0.25]])
    with pytest.raises(np.linalg.LinAlgError):
        sprintnn.inv([[1, 2], [2, 4]], device=device)
    with pytest.warns(RuntimeWarning, match="condition number"):
        sprintnn.inv(np.array([[1, 1], [1, 1.000004]], np.float32), device=device)


def test_bad_operands():
    with pytest.raises(ValueError, match=r"\(2, 3\) and \(2, 3\)"):
        sprintnn.matmul(np.ones((2, 3)), np.ones((2, 3)))
    with pytest.raises(ValueError, match="square"):
        sprintnn.inv(np.ones((2, 3)))
    with pytest.raises(ValueError, match="complex"):
        sprintnn.inv([[1j]])
