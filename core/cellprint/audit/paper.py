"""Tables 1-10 and Figures 1-4 of De Mulder, Danezis, Batina and Preneel (WPES 2008), for one pair of periods.

Each device with a profile and a transition gives one trace: its whole later period.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from cellprint.arrays import Bools, Floats, Int64s
from cellprint.audit.attack import NOBODY, Attack, Outcome, chains_of
from cellprint.audit.clusters import Clustering, cluster
from cellprint.audit.densities import Densities, compare
from cellprint.audit.markov import Chains
from cellprint.audit.statistics import Rate, rate
from cellprint.audit.traces import Traces
from cellprint.profiles.profiles import Profiles


@dataclass(frozen=True)
class Method:
    """One model's results.

    | field | meaning | in the paper |
    |---|---|---|
    | `identified` | traces linked to their own profile | Tables 1, 4, 8 |
    | `again` | of the devices identified in the period before and tried in this one, those identified again | 1, 4 |
    | `clustered` | wrong links that went to the cluster of the right profile | 2, 6, 8 |
    | `unexpected` | traces linked wrongly and outside that cluster | 8 |
    | `of_markov_right` | traces that `markov` identifies and this model does too | 9 |
    | `of_markov_clustered` | clustered errors of `markov` that this model identifies | 10 |
    | `right` | right links: similarity to their own profile, and to all others | Figures 1, 3 |
    | `wrong` | wrong links: similarity to their own profile, and to the chosen one | Figures 2, 4; Tables 3, 7 |
    """

    identified: Rate | None
    again: Rate | None
    clustered: Rate | None
    unexpected: Rate | None
    of_markov_right: Rate | None
    of_markov_clustered: Rate | None
    right: Densities | None
    wrong: Densities | None


@dataclass(frozen=True)
class Paper:
    """`clustering` is None where there are too few profiles to find a knee."""

    profiles: int
    clustering: Clustering | None
    methods: dict[str, Method]


class PaperStudy:
    """Studies one period after another, and remembers who was identified in the last."""

    def __init__(self) -> None:
        self._identified: dict[str, Int64s] = {}

    def study(self, profiles: Profiles, attacks: Mapping[str, Attack], traces: Traces) -> Paper:
        """Compare the attacks, which were all built from `profiles` and include `markov`."""
        markov = attacks["markov"]
        traces = traces[traces.moving & (markov.owners(traces) != NOBODY)]
        chains = Chains.of(profiles)
        similarity = chains_of(traces).similarity(chains)
        labels, clustering = cluster(chains.residence) or (None, None)
        outcomes = {name: attack.rank(traces, deep=False) for name, attack in attacks.items()}
        methods = {}
        for name, outcome in outcomes.items():
            before = np.isin(traces.device, self._identified.get(name, []))
            methods[name] = _method(outcome, outcomes["markov"], before, labels, similarity)
            self._identified[name] = traces.device[outcome.right]
        return Paper(len(profiles), clustering, methods)


def _method(outcome: Outcome, markov: Outcome, before: Bools, labels: Int64s | None, similarity: Floats) -> Method:
    right, rows = outcome.right, np.arange(len(outcome.owner))
    own = similarity[rows, outcome.owner]
    others = similarity[right][np.arange(similarity.shape[1]) != outcome.owner[right, None]]
    misled = ~right & (outcome.first != NOBODY)
    return Method(
        identified=rate(right),
        again=rate(right[before]),
        clustered=None if labels is None else rate(_clustered(outcome, labels)[~right]),
        unexpected=None if labels is None else rate(~right & ~_clustered(outcome, labels)),
        of_markov_right=rate(right[markov.right]),
        of_markov_clustered=None if labels is None else rate(right[_clustered(markov, labels)]),
        right=compare(own[right], others),
        wrong=compare(own[misled], similarity[rows, outcome.first][misled]),
    )


def _clustered(outcome: Outcome, labels: Int64s) -> Bools:
    return np.asarray(~outcome.right & (outcome.first != NOBODY) & (labels[outcome.first] == labels[outcome.owner]))
