import numpy as np
import pytest

from sensemble.core.hashing import fingerprint, table_fingerprint


@pytest.mark.parametrize("rows", [1, 4096, 9000])
def test_a_table_has_the_fingerprint_of_its_sorted_rows(rows):
    ids = np.array([f'é"{row}' for row in range(rows)])
    columns, head = [ids, np.arange(rows) % 5], [("X", "plain", (3,))]
    listed = sorted(zip(*(column.tolist() for column in columns), strict=True))
    assert table_fingerprint(head, columns, ids.argsort()) == fingerprint(head, listed)
