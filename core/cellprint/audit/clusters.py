"""Groups of profiles that spend their time alike: section 5 of De Mulder et al. (2008)."""

from dataclasses import dataclass

import numpy as np
from scipy.cluster import hierarchy
from scipy.sparse import csr_array, diags_array
from scipy.spatial.distance import squareform

from cellprint.arrays import Floats, Int64s

LEAVES = 60
"""The dendrogram shows the last merges only, down to this many leaves."""
_FEWEST_POINTS = 20


def cosines(left: csr_array, right: csr_array) -> Floats:
    """Return the cosine similarity of each row of `left` with each row of `right`; 0 where a row is empty.

    >>> cosines(csr_array([[3.0, 4.0]]), csr_array([[1.0, 0.0], [0.0, 0.0]])).round(2).tolist()
    [[0.6, 0.0]]
    """
    return np.asarray((_unit(left) @ _unit(right).T).toarray().clip(0, 1))


def _unit(rows: csr_array) -> csr_array:
    length = np.sqrt(rows.power(2).sum(axis=1))
    return csr_array(diags_array(1 / np.where(length > 0, length, 1.0)) @ rows)


def l_method(distances: Floats) -> int:
    """Return the number of clusters at the knee, where `distances[i]` is the distance of the merge of i + 2 clusters.

    This is the L-method of Salvador and Chan: fit a line to either side of each possible knee, and take the one with
    the least root mean squared error, weighted by the points on each side. A long tail drags the knee to the right,
    so the graph is cut at twice the knee, but not below 20 points, for as long as that moves it left.

    >>> l_method(np.array([0.9, 0.7, 0.5, 0.1, 0.1, 0.1]))
    4
    """
    knee = _knee(distances)
    while (closer := _knee(distances[: max(2 * knee - 1, _FEWEST_POINTS)])) < knee:
        knee = closer
    return knee


def _knee(distances: Floats) -> int:
    points = len(distances)
    errors = [
        left * _line_error(distances[:left]) + (points - left) * _line_error(distances[left:])
        for left in range(2, points - 1)
    ]
    return int(np.argmin(np.round(errors, 9))) + 3


def _line_error(heights: Floats) -> float:
    x, y = np.arange(len(heights)) - (len(heights) - 1) / 2, heights - heights.mean()
    return float(np.sqrt(np.mean((y - x * (x @ y) / (x @ x)) ** 2)))


@dataclass(frozen=True)
class Clustering:
    """The clusters' sizes and the distance at which the tree was cut, with the lines that draw the tree.

    `merges` has the distance of each merge, the last first. Each of `links` is four x and then four y values of one
    merge in the dendrogram, whose leaves stand at x = 5, 15, 25 and so on, and hold `leaves` profiles each.
    """

    sizes: list[int]
    cut: float
    merges: list[float]
    links: list[tuple[list[float], list[float]]]
    leaves: list[int]


def cluster(residence: csr_array) -> tuple[Int64s, Clustering] | None:
    """Cluster rows by average linkage of their cosine distances, and return each row's cluster.

    The L-method needs two points on either side of the knee, so there is no result for fewer than five rows.
    """
    if residence.shape[0] < 5:
        return None
    tree = hierarchy.linkage(squareform(1 - cosines(residence, residence), checks=False), "average")
    merges = tree[::-1, 2]
    labels = hierarchy.fcluster(tree, l_method(merges), "maxclust").astype(np.int64) - 1
    sizes = sorted(np.bincount(labels).tolist(), reverse=True)
    cut = float(merges[max(len(sizes) - 2, 0) : len(sizes)].mean())
    drawn = hierarchy.dendrogram(tree, LEAVES, "lastp", no_plot=True)
    links = [(list(map(float, x)), list(map(float, y))) for x, y in zip(drawn["icoord"], drawn["dcoord"], strict=True)]
    leaves = [1 if node < len(labels) else int(tree[node - len(labels), 3]) for node in drawn["leaves"] or []]
    return labels, Clustering(sizes, cut, merges.tolist(), links, leaves)
