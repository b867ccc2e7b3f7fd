"""Which trace an event belongs to, and when each trace's records fall due.

A trace is a row of a table. Something due at second `t` covers the events before `t`. Of things due together, a
tick comes first, then a mark, then the end.
"""

import numpy as np

from cellprint.arrays import Bools, Int32s, Int64s, compiled
from cellprint.tables.hashing import NO_KEY
from cellprint.tracking.tally import MARKS

SUBJECT, FIRST_S, DEADLINE_S, TICK_S, NEXT_MARK, OWNER = range(6)
"""Columns of the table of traces. `SUBJECT` and `OWNER` are keys, of the pseudonym and of the true device."""
TRACE_COLUMNS = 6
TRACE, UNTIL, AS_OF_S, WHAT, LABEL = range(5)
"""Columns of what is due. `UNTIL` is a row of the grouped events; `WHAT` is a position in `MARKS`, or one of these:"""
AT_END = len(MARKS)
AT_TICK = AT_END + 1
NEVER = 2**62
ENDED = -1
"""The `NEXT_MARK` of a trace whose end has been recorded."""


@compiled
def assign(
    subjects: Int32s, ts_s: Int64s, limit_s: Int64s, timeout_s: int, current: Int32s, traces: Int64s, size: int
) -> tuple[Int32s, int]:
    """Return each event's trace and the table's new size. `limit_s` is when a trace that holds the event must end."""
    assigned = np.empty(len(subjects), np.int32)
    for row in range(len(subjects)):
        trace = current[subjects[row]]
        if trace < 0 or traces[trace, DEADLINE_S] <= ts_s[row]:
            trace = current[subjects[row]] = size
            traces[trace, FIRST_S], traces[trace, TICK_S] = ts_s[row], NEVER
            traces[trace, NEXT_MARK], traces[trace, OWNER] = 0, NO_KEY
            size += 1
        traces[trace, DEADLINE_S] = min(limit_s[row], ts_s[row] + timeout_s)
        assigned[row] = trace
    return assigned, size


@compiled
def group(assigned: Int32s, size: int) -> tuple[Int64s, Int64s]:
    """Sort events by trace, stably and in linear time. Return the order, and where each trace's events stop."""
    stops, order = np.zeros(size + 1, np.int64), np.empty(len(assigned), np.int64)
    for trace in assigned:
        stops[trace + 1] += 1
    for trace in range(size):
        stops[trace + 1] += stops[trace]
    for row in range(len(assigned)):
        order[stops[assigned[row]]] = row
        stops[assigned[row]] += 1
    return order, stops[:size]


@compiled
def walk(
    traces: Int64s,
    stops: Int64s,
    ts_s: Int64s,
    evidence: Bools,
    owners: Int64s,
    marks_s: Int64s,
    every_s: int,
    until_s: int,
    due: Int64s,
) -> int:
    """Take each trace through its grouped events and on to `until_s`. Fill `due`, and return its length."""
    size = 0
    for number in range(len(stops)):
        trace, stop = traces[number], stops[number]
        for row in range(stops[number - 1] if number else 0, stop + 1):
            now_s = ts_s[row] if row < stop else until_s
            while trace[NEXT_MARK] != ENDED:
                mark = trace[NEXT_MARK]
                mark_s = trace[FIRST_S] + marks_s[mark] if mark < AT_END else NEVER
                at_s = min(trace[TICK_S], mark_s, trace[DEADLINE_S])
                if at_s > now_s:
                    break
                if at_s == trace[TICK_S]:
                    what, trace[TICK_S] = AT_TICK, NEVER
                elif at_s == mark_s:
                    what, trace[NEXT_MARK] = mark, mark + 1
                else:
                    what, trace[NEXT_MARK] = AT_END, ENDED
                due[size, TRACE], due[size, UNTIL], due[size, AS_OF_S] = number, row, at_s
                due[size, WHAT], due[size, LABEL] = what, trace[OWNER]
                size += 1
            if row < stop and evidence[row]:
                trace[TICK_S] = now_s - now_s % every_s + every_s
            if row < stop and trace[OWNER] == NO_KEY:
                trace[OWNER] = owners[row]
    return size
