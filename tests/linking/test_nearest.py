import subprocess
import sys

import numpy as np
import pytest
from small_linking import write_task

from clinlab.linking.encoding.nearest import ExactSearch


@pytest.mark.parametrize(("count", "depth"), [(5, 5), (1001, 3), (4096, 256), (32_768 + 7, 64), (70_000, 300)])
def test_the_nearest_vectors_are_those_of_a_full_sort(count, depth):
    random = np.random.default_rng(count)
    vectors, queries = (random.standard_normal((rows, 8), np.float32) for rows in (count, 20))
    products = queries @ vectors.T

    scores, rows = ExactSearch(vectors)(queries, depth)

    np.testing.assert_allclose(scores, -np.sort(-products)[:, :depth], atol=1e-5)
    np.testing.assert_allclose(scores, np.take_along_axis(products, rows, axis=1), atol=1e-5)
    assert all(len(set(row)) == depth for row in rows.tolist())


def test_exact_search_and_adaptation_never_load_faiss(tiny_bert, tmp_path):
    script = "import sys; from clinlab.cli.main import main; sys.exit(main(sys.argv[1:]) or 'faiss' in sys.modules)"
    overrides = [*write_task(tmp_path), "candidates=ensemble", f"encoder.name={tiny_bert}", "encoder.adapt=true"]

    subprocess.run([sys.executable, "-c", script, "link", *overrides], cwd=tmp_path, check=True)
