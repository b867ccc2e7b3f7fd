"""Stationary distributions of many Markov chains at once.

De Mulder et al. (2008) take the 20th power of the transition matrix, which never settles on a phone that swings
between two cells. Here the balance equations are solved. The result is the long-run share of steps spent in each
state, which every chain has, periodic or reducible.
"""

import numpy as np
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve

from cellprint.arrays import Bools, Floats, Int64s


def stationary(counts: csr_array, chain: Int64s) -> Floats:
    """Return each state's long-run share within its chain.

    `counts[i, j]` counts the moves from state i to state j, and `chain[i]` numbers the chain that i belongs to. Each
    chain has at least one move. A chain starts in a state in proportion to the moves seen out of it, which decides
    the weight of each closed class, and it starts again in that way from a state that it was never seen to leave.

    >>> stationary(csr_array([[0, 2, 0], [1, 0, 1], [0, 2, 0]]), np.zeros(3, int)).round(2).tolist()
    [0.25, 0.5, 0.25]
    """
    if not len(chain):
        return np.zeros(0)
    leaving = counts.sum(axis=1).astype(np.float64)
    start = leaving / np.bincount(chain, leaving)[chain]
    steps = csr_array(diags_array(1 / np.maximum(leaving, 1)) @ counts + _restarts(leaving == 0, chain, start))
    steps.eliminate_zeros()
    _, group = connected_components(steps, connection="strong")
    source, target = steps.nonzero()
    passing = np.isin(group, group[source[group[source] != group[target]]])

    arrivals = start + _visits(steps, passing, start) @ steps
    weight = np.bincount(group, np.where(passing, 0.0, arrivals))

    # A closed class's shares are as the visits to each state between two visits to one chosen state.
    chosen = np.zeros(len(chain), np.bool_)
    chosen[np.unique(group, return_index=True)[1]] = True
    chosen &= ~passing
    visits = chosen + _visits(steps, ~passing & ~chosen, chosen.astype(np.float64) @ steps)
    shares: Floats = visits * (weight / np.maximum(np.bincount(group, visits), 1))[group]
    return shares


def _restarts(dead_end: Bools, chain: Int64s, start: Floats) -> csr_array:
    states, shape = np.arange(len(chain)), (len(chain), int(chain.max()) + 1)
    into_chain = csr_array((np.ones(dead_end.sum()), (states[dead_end], chain[dead_end])), shape=shape)
    return csr_array(into_chain @ csr_array((start, (states, chain)), shape=shape).T)


def _visits(steps: csr_array, inside: Bools, entering: Floats) -> Floats:
    """Return the expected visits to each state of `inside` before it is left: v = entering + v Q."""
    visits = np.zeros(len(inside))
    if len(states := np.flatnonzero(inside)):
        system = (eye_array(len(states)) - steps[states][:, states]).T.tocsc()
        visits[states] = np.maximum(spsolve(system, entering[states], permc_spec="MMD_AT_PLUS_A"), 0)
    return visits
