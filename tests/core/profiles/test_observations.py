import numpy as np

from cellprint.profiles.observations import TRANSITION, VISIT, Observer, detail, renumber_cells, unpack
from cellprint.tables.numbering import ABSENT

HOUR_S = 3600


def observe(observer, *events):
    subjects, ts_s, cells = np.array(events).T
    return observer.update(subjects.astype(np.int32), ts_s * 1000, cells.astype(np.int32))


def details(keys):
    return np.where(keys == ABSENT, None, detail(keys)).tolist()


def test_dwell_counts_from_the_previous_event_even_in_the_same_cell():
    times_s = np.cumsum([3599, 119, 120, 900, 3 * HOUR_S, 5 * HOUR_S, 1])
    keys = observe(Observer(), *zip([0] * 7, times_s, [0, 1, 0, 1, 0, 0, 1], strict=True))
    assert details(keys[:, TRANSITION]) == [None, 0, 1, 2, 3, None, 0]


def test_only_a_subjects_first_visit_to_a_cell_is_marked():
    events = [(0, 0, 5), (0, 1, 5), (1, 2, 5), (0, HOUR_S, 5), (0, HOUR_S, 6)]
    assert details(observe(Observer(), *events)[:, VISIT]) == [1, None, 1, 0, 1]
    assert details(observe(Observer(mark_firsts=False), *events)[:, VISIT]) == [0, None, 0, 0, 0]


def test_kept_subjects_remember_their_cells_through_a_snapshot_and_the_others_are_gone():
    observer = Observer()
    observe(observer, (0, 0, 5), (1, 0, 6))
    observer.keep(np.array([1]))
    keys = observe(Observer.restore(observer.snapshot()), (0, HOUR_S, 6), (0, HOUR_S, 5), (1, HOUR_S, 6))
    assert details(keys[:, VISIT]) == [0, 1, 1]


def test_renumbering_keeps_the_detail():
    keys = renumber_cells(observe(Observer(), (0, 0, 0), (0, 900, 1))[1], np.array([7, 3]))
    assert [part.tolist() for part in (*unpack(keys), detail(keys))] == [[TRANSITION, VISIT], [7, 3], [3, 72], [2, 1]]
