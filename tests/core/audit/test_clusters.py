import numpy as np
import pytest
from scipy.sparse import csr_array

from cellprint.audit.clusters import LEAVES, cluster, cosines, l_method


def test_cosine_of_two_distributions():
    # (1/2, 1/2, 0) . (1/2, 0, 1/2) = 1/4, and each has length sqrt(1/2).
    assert cosines(csr_array([[0.5, 0.5, 0]]), csr_array([[0.5, 0, 0.5]]))[0, 0] == pytest.approx(0.5)


def test_knee_is_where_two_straight_lines_fit_exactly():
    # 2 to 5 clusters lie on one line and 6 to 9 on another, so the error is zero at 5 and nowhere else.
    assert l_method(np.array([1.0, 0.8, 0.6, 0.4, 0.08, 0.06, 0.04, 0.02])) == 5


def test_knee_has_the_least_weighted_error():
    # Knee 3: (9, 8) fits, and (3, 1, 0) leaves 3 * sqrt(1/18) = 0.71. Knee 4: (9, 8, 3) leaves 3 * sqrt(8/9) = 2.83.
    assert l_method(np.array([9.0, 8, 3, 1, 0])) == 3
    assert l_method(np.array([9.0, 8, 6, 1, 0])) == 4


def test_long_tail_does_not_drag_the_knee_away():
    tail = 0.3 * np.exp(-np.arange(1000) / 60)
    assert l_method(np.concatenate([[1.0, 0.9, 0.8, 0.7, 0.6], tail])) == 6


def test_clusters_merge_at_the_average_of_their_distances():
    angles = np.radians([0, 10, 40, 85, 90])
    _, clustering = cluster(csr_array(np.column_stack([np.cos(angles), np.sin(angles)])))
    apart = [1 - np.cos(np.radians(degrees)).mean() for degrees in ([85, 90, 75, 80, 45, 50], [40, 30], [10], [5])]
    assert clustering.merges == pytest.approx(apart)


def test_planted_groups_are_found_and_the_tree_is_drawn_short():
    rng = np.random.default_rng(0)
    group = np.arange(140) % 7
    labels, clustering = cluster(csr_array(np.eye(7)[group] + 0.05 * rng.random((140, 7))))
    assert clustering.sizes == [20] * 7
    assert len(set(zip(labels, group, strict=True))) == 7
    assert clustering.merges[6] < clustering.cut < clustering.merges[5]
    assert (len(clustering.leaves), sum(clustering.leaves)) == (LEAVES, 140)


def test_four_profiles_are_too_few_for_a_knee():
    assert cluster(csr_array(np.eye(4))) is None
