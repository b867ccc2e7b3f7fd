"""The fault suite's short form; tests/benchmarks/faults.py is the long one."""

from tests.support.faults import FAULTS, Site
from tests.support.kafka import running_broker


def test_output_survives_each_fault_and_an_outage_logs_a_few_lines(tmp_path):
    with running_broker() as broker, Site(broker, tmp_path, speed=7200) as site:
        site.suffer(FAULTS)
        outcome = site.finish()
        assert outcome.matches > 100 and outcome.windows > 24
        assert any("cannot read from Kafka" in worker.log for worker in site.everyone)
        assert max(len(worker.lines) for worker in site.everyone) < 30
